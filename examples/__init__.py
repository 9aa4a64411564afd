"""Projects to learn from, and the demo. They use only the public names of Hermes."""
