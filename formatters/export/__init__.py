"""Write calls and runs as files and pictures."""
