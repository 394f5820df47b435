"""From a payload to the bot: copy, queue, post."""
