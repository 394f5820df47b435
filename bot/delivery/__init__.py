"""Deliver the outbox to chats. Start reading at `ChatSender._deliver`."""
