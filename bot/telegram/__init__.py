"""Call the Bot API and classify its failures."""
