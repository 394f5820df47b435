"""Store chats, their subscriptions and the messages that wait for them."""
