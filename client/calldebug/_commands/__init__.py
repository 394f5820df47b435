"""The subcommands of `calldebug`. Each is imported only when it runs."""
