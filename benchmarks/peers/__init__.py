"""The standard run on LangGraph. These modules run in `.venv-peers`."""
