"""Talk to the Bot API: send, poll, and sort its failures."""
