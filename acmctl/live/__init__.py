"""Adapters for running agents: the proxy, hooks and the MCP server."""
