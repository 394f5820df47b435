"""The commands that print stored events or a file, and need no running bot."""
