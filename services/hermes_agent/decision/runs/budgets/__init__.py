"""Budgets: which counts a run spends from, whether those have room, and the statements that charge them."""
