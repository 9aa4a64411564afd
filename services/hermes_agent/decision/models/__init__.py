"""Sends requests to models, through an adapter for each API, and keeps what it learns of their endpoints."""
