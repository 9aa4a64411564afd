"""Checks on a call's arguments. Each raises Violation, and refuses whatever two parsers could read differently."""


class Violation(Exception):
    """Reads on from the argument's name. It says what would pass, and never quotes the value."""


class NotMet(Violation):
    """A condition is plainly false, as opposed to one that cannot be judged."""
