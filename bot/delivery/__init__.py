"""From the outbox to a chat: plan, pace, send."""
