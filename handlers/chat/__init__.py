"""Commands and button presses that come from Telegram chats."""
