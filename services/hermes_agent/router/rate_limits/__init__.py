"""Counts the calls that policy has allowed against their rate limits."""
