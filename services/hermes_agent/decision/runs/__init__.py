"""Runs: their log, and the driver that does what the loop decides."""
