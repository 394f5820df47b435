"""Read-only queries. Use them through `Reader`."""
