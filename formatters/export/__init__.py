"""Calls and runs as files and pictures."""
