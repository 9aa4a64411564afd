"""The decision service decides what to do next, and is the one door for callers. It knows no tool server."""

from hermes_agent.decision.service import Decision

__all__ = ["Decision"]
