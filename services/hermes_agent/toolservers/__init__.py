"""The tools that a project imports (MCP, OpenAPI and the standard ones), built on the SDK's public names alone."""
