"""Answers what an expression asks of `history`, at a cost that does not grow with the session."""
