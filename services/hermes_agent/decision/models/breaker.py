"""A circuit breaker, which lets runs skip a model that is down when they have a fallback."""

import time

OPEN_SECONDS = 30


class Breaker:
    """Opens when a request has failed through all its tries. Then one request in every OPEN_SECONDS tests the model."""

    def __init__(self) -> None:
        self._opened_at: float | None = None

    @property
    def is_open(self) -> bool:
        return self._opened_at is not None

    def allows_request(self) -> bool:
        if self._opened_at is None:
            return True
        if due := time.monotonic() - self._opened_at >= OPEN_SECONDS:
            self.open()
        return due

    def open(self) -> None:
        self._opened_at = time.monotonic()

    def close(self) -> None:
        self._opened_at = None
