"""Build the messages and files that delivery, the chat, the command line and MCP share."""
