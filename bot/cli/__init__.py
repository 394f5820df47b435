"""The `calldebug-bot` command."""
