"""The error for a fault of setup, which only an operator can fix."""


class SetupError(Exception):
    """A process cannot start as it was told to. The message is the whole report, so no traceback is shown."""
