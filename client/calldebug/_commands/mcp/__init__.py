"""The stdio proxy for an MCP server."""
