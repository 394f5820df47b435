"""What comes in: webhook routes, foreign formats, chat commands and buttons."""
