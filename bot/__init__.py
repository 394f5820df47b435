"""The running program: settings, commands, wiring and delivery."""
