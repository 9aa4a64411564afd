"""The error for what only an operator can mend."""


class SetupError(Exception):
    """A process cannot start as it was told to. The message is the whole report, so no traceback is shown."""
