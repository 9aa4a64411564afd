"""The one exception of the Python API."""


class HermesError(Exception):
    """A request was not taken. A run that fails, or a call that is refused, is a result and not this.

    Attributes:
        code: The name of a gRPC status, such as `UNAVAILABLE`, `NOT_FOUND` or `INVALID_ARGUMENT`.
    """

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code
        self._sent = False  # This says whether the request reached the service.
