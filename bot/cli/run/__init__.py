"""`calldebug-bot run`: an agent's command, with a bot beside it."""
