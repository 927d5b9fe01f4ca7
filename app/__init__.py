"""The command line, the dashboard and the MCP server: presentation only."""
