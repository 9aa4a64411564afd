"""The router decides whether a call may happen. It never talks to a model, and never runs a tool."""

from hermes_agent.router.service import Router

__all__ = ["Router"]
