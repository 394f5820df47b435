"""Issues, alerts, timeouts, and the rules for which notifications make a sound."""
