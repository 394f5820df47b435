"""The HTTP routes that validate, mask and store events."""
