"""A digest's Markdown as Telegram's HTML."""
