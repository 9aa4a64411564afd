"""The executor decides how a permitted call happens. It never reads a policy."""

from hermes_agent.executor.service import Executor

__all__ = ["Executor"]
