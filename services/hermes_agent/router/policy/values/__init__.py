"""Constraints on one value. Each raises Violation, and refuses whatever two parsers could read differently."""


class Violation(Exception):
    """Why a value does not pass. The message reads on from the argument's name, and never quotes the value."""
