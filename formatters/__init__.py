"""Pure functions that turn a value or an event into text."""
