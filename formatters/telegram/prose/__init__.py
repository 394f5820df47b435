"""Convert a digest's Markdown to Telegram's HTML."""
