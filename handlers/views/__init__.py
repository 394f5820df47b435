"""What the Reader gives, as the messages and files that deliveries and replies share."""
