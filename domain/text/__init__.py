"""What an agent or a person wrote, as text, JSON values, keys and lengths of time."""
