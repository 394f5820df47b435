"""Read calls and runs back."""
