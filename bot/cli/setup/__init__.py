"""`calldebug-bot init` and `doctor`."""
