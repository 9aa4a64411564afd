"""The sizes that every hop agrees on."""

MIB = 2**20

JSON_BYTES = 16 * MIB  # of a call's arguments, and of its result
JSON_DEPTH = 200  # the parser's own bound
MESSAGE_BYTES = 40 * MIB  # of a gRPC message: arguments, a result and room to spare
TASK_BYTES = MIB
ERROR_CHARACTERS = 2000
TOOLS_PER_SERVER = 10_000
CALLS_PER_TOOL = 1024  # in flight
QUEUED_PER_TOOL = 1024
UNREAD_REQUESTS = 20_000  # of one server, in a burst
UNREAD_SECONDS = 300
DEFAULT_TIMEOUT_SECONDS = 30
MAX_TIMEOUT_SECONDS = 24 * 3600
DRAIN_SECONDS = 25  # inside the 30 s that Kubernetes allows by default


def excess(size: int, limit: int) -> str:
    stated = f"{limit // MIB} MiB" if limit >= MIB else f"{limit // 1024} KiB"
    return f"{size:,} bytes is over the limit of {stated}"


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def arguments_too_large(size: int) -> str:
    return f"The arguments are too large: {excess(size, JSON_BYTES)}."


KEEPALIVE_MS = 10_000  # How often a client pings. Servers must allow it.
