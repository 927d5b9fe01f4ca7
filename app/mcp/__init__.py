"""The MCP server: tools for sessions, and tools that run the loop."""
