"""Events, runs and alerts as Telegram messages."""
