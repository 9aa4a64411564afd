"""The router's part of the audit: a log line for each decision, and a stored record for each call."""

from hermes_agent.router.audit.audit import Audit, NotRecorded

__all__ = ["Audit", "NotRecorded"]
