"""Pick a part of a value by a path."""
