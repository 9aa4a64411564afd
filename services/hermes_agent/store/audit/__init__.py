"""The audit: one record for each call that the router has judged, which outlives the call's run.

The executor stores a write's record in the ledger's commit, and the router stores all others. A run's own commits add
how its calls ended.
"""
