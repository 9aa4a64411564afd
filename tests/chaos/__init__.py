"""Faults against a real cluster, judged from the tools' own record of effects. docs/chaos.md has the method."""
