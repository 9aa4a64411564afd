"""What an exception, and those behind it, say about whether a request reached its system.

Libraries share no base class for this, so their class names are read: httpx's ReadTimeout, urllib3's ProtocolError,
aiohttp's ServerDisconnectedError and so on. An HTTP status is looked for wherever common libraries keep it.
"""

import contextlib
import re
import socket
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from hermes_tools._errors import OutcomeUnknown
from hermes_wire.http_statuses import redirect_leaves_doubt, status_leaves_doubt

Found = TypeVar("Found")

_BEFORE_SENDING = re.compile("ConnectError|ConnectTimeout|PoolTimeout|NewConnectionError|ClientConnectorError")
_AFTER_SENDING = re.compile(
    "Timeout|DeadlineExceeded|Connection(Error|Closed|Lost|Reset|DoesNotExist|Failure)|Disconnect|ProtocolError"
    "|(Read|Write|Network|ChunkedEncoding|ClientPayload|ClientOS)Error|IncompleteRead|SSLEOFError"
)
_DRIVER_MESSAGES = re.compile("lost connection|gone away|closed the connection|connection (is|was) (closed|lost)", re.I)
_GRPC_CODES = ("DEADLINE_EXCEEDED", "UNAVAILABLE")
_STATUS_PATHS = (
    "status",  # urllib and aiohttp keep it here.
    "status_code",  # OpenAI's client does, and many that are generated.
    "http_status",  # Stripe's client does.
    "response.status_code",  # requests and httpx do.
    "response.ResponseMetadata.HTTPStatusCode",  # botocore does.
)
_METHOD_PATHS = ("request.method", "request_info.method")
_HISTORY_PATHS = ("response.history", "history")  # These hold the redirects that the client followed.
_RETRIED_STATUS = re.compile("too many ([0-9]{3}) error responses")  # urllib3 keeps it only in this message.


def leaves_doubt(error: BaseException) -> bool:
    """Whether a request may have been acted on: a timeout, a broken connection or a proxy's status is behind it."""
    for chain in _chains(error):
        if any(isinstance(link, OutcomeUnknown) or _has_doubtful_answer(link) for link in chain):
            return True
        if any(map(_is_broken_exchange, chain)) and not _is_refusal(chain):
            return True
    return False


def never_connected(error: BaseException) -> bool:
    return any(map(_is_refusal, _chains(error)))


def _chains(error: BaseException) -> Iterator[list[BaseException]]:
    """The chain from the exception to each of its root causes, even those that `raise ... from None` hides."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and not any(link is seen for seen in chain):
        chain.append(link)
        if isinstance(link, BaseExceptionGroup):
            yield from (inner for member in link.exceptions for inner in _chains(member))
        link = link.__cause__ or link.__context__
    yield chain


def _has_doubtful_answer(error: BaseException) -> bool:
    history = _find(error, _HISTORY_PATHS, list) or _find(error, _HISTORY_PATHS, tuple) or ()
    return status_leaves_doubt(_http_status(error)) or any(
        redirect_leaves_doubt(_http_status(each), _find(each, _METHOD_PATHS, str) or "") for each in (error, *history)
    )


def _find(holder: object, paths: Iterable[str], kind: type[Found]) -> Found | None:
    for path in paths:
        with contextlib.suppress(Exception):  # A library's property may raise anything.
            found = holder
            for name in path.split("."):
                found = found[name] if isinstance(found, Mapping) else getattr(found, name)
            if isinstance(found, kind):
                return found
    return None


def _http_status(error: object) -> int:
    """The status of a response, or of the one that an exception was raised for, or 0."""
    if status := _find(error, _STATUS_PATHS, int):
        return status
    retried = _RETRIED_STATUS.search(str(error)) if type(error).__name__ == "MaxRetryError" else None
    return int(retried[1]) if retried else 0


def _is_refusal(chain: list[BaseException]) -> bool:
    """Whether no connection was ever made. If a reset lies further back, an earlier try did connect."""
    for at, link in enumerate(chain):
        if isinstance(link, ConnectionRefusedError | socket.gaierror) or _has_name(link, _BEFORE_SENDING):
            return not any(
                isinstance(earlier, ConnectionResetError | BrokenPipeError) or "ReadTimeout" in type(earlier).__name__
                for earlier in chain[at:]
            )
    return False


def _is_broken_exchange(error: BaseException) -> bool:
    if _has_name(error, re.compile("^(Aio)?RpcError$")) and callable(code := getattr(error, "code", None)):
        return getattr(code(), "name", "") in _GRPC_CODES
    if _has_name(error, re.compile("^(Operational|Interface)Error$")):
        return bool(_DRIVER_MESSAGES.search(repr(error.args)))
    return _has_name(error, _AFTER_SENDING)


def _has_name(error: BaseException, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(kind.__name__) for kind in type(error).__mro__)
