"""Requests to OpenAI-compatible endpoints."""
