"""Find secrets and replace them with a mark."""
