"""Connections, transactions and migrations. Each service owns its tables."""

from hermes_agent.store.database import Database, Row, Statement, StoreError
from hermes_agent.store.sqlite import Sqlite

__all__ = ["Database", "Row", "Sqlite", "Statement", "StoreError"]
