"""From a request to checked, masked events."""
