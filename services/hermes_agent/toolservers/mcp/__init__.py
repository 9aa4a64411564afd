"""Imports of MCP servers. `service` is the entry point, and loads MCP's SDK only when it is called."""
