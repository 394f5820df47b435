"""What each convention, and each stack that bends one, calls things: a file each."""
