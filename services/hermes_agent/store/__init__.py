"""Connections, transactions and migrations. Each service owns its tables."""

from hermes_agent.store.database import Conflict, Database, Row, Statement, StoreError
from hermes_agent.store.sqlite import Sqlite
from hermes_agent.store.store import Store, open_store

__all__ = ["Conflict", "Database", "Row", "Sqlite", "Statement", "Store", "StoreError", "open_store"]
