"""Pure functions: a value or an event in, text out."""
