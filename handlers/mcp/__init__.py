"""A read-only MCP server over the store, for a coding agent that is asked why a run failed."""
