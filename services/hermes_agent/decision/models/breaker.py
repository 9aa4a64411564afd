"""A circuit breaker, which lets runs skip a model that is down when they have a fallback."""

import time

OPEN_SECONDS = 30


class Breaker:
    """Opens when a request has failed through all its tries. Then one request in every OPEN_SECONDS tests the model."""

    is_open = False
    _opened_at = 0.0

    def allows_request(self) -> bool:
        if not self.is_open:
            return True
        if due := time.monotonic() - self._opened_at >= OPEN_SECONDS:
            self.open()
        return due

    def open(self) -> None:
        self.is_open, self._opened_at = True, time.monotonic()

    def close(self) -> None:
        self.is_open = False
