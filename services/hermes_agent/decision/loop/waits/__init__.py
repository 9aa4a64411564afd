"""The reasons for a call to wait. Importing a kind here makes its steps readable from the store."""

from hermes_agent.decision.loop.waits import approval, child, pause

__all__ = ["approval", "child", "pause"]
