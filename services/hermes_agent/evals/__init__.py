"""Evaluations: cases, run on a mesh of their own in which stubs answer the calls that have an effect."""
