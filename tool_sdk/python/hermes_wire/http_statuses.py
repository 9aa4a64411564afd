"""The HTTP statuses that leave it unknown whether a write happened."""

_DEFINITE_FAILURES = (500, 501, 505, 506, 507, 508, 510, 511)


def status_leaves_doubt(status: int) -> bool:
    """Whether a proxy may give this HTTP status in place of an answer that it lost, or stopped waiting for.

    Envoy answers 503 when the service dies during a request, and 408 is a timeout like 504. Statuses that no standard
    defines, such as 499 and Cloudflare's 52x, mean what each proxy likes. The standard's 5xx, other than 502, 503 and
    504, report that the request itself has failed.
    """
    return status in (408, 499) or (500 <= status <= 599 and status not in _DEFINITE_FAILURES)


def redirect_leaves_doubt(status: int, method: str) -> bool:
    """Whether this redirect may follow a write that was made, as it does with many services."""
    return status in (301, 302, 303) and method not in ("GET", "HEAD")
