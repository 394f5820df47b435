"""Turn model requests that the Python or Node recorder copied into events."""
