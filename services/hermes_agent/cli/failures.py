"""Turns what a user can mend into one message and an exit status."""

import sys

from hermes_agent.cli import FAILED, WRONG_USAGE
from hermes_agent.client import HermesError
from hermes_tools._wire.errors import SetupError
from hermes_tools._wire.redact import printable


def report(error: Exception) -> int:
    """Anything else is a fault in Hermes, and keeps its traceback."""
    if not isinstance(error, SetupError | HermesError):
        raise error
    print(f"error: {printable(str(error))}", file=sys.stderr)
    usage = isinstance(error, SetupError) or error.code in ("INVALID_ARGUMENT", "FAILED_PRECONDITION")
    return WRONG_USAGE if usage else FAILED
