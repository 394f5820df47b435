"""Report what an agent does to a calldebug bot."""
