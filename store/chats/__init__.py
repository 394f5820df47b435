"""Who gets what, and what is waiting for them."""
