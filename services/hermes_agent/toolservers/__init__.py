"""Sources of tools, built on the SDK's public names alone."""
