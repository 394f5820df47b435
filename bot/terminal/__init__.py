"""Messages in a terminal, for a bot with no chat and for CALL_DEBUG=1."""
