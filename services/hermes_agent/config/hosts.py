"""Checks URLs against an allow list of hosts. A URL whose host two HTTP clients might read differently is refused."""

import ipaddress
import re
from collections.abc import Sequence

URL_CHARACTERS = 16_384

_NAME = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*"
_AUTHORITY = rf"(?P<host>{_NAME}|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{{1,5}}))?"
# No user, backslash or escape can be in the authority, and no @ before the path: parsers split those differently.
_URL = re.compile(rf"(?P<scheme>https?)://{_AUTHORITY}(?:[?#][^/@]*)?(?:/.*)?", re.ASCII | re.IGNORECASE)
_ENTRY = re.compile(rf"\*|(?P<any>\*\.)?{_AUTHORITY}", re.ASCII)
_NUMERIC = re.compile(r"[0-9]+|0x[0-9a-f]*")


class Hosts:
    def __init__(self, entries: Sequence[str]) -> None:
        """Raises ValueError."""
        self._shown = ", ".join(entries) or "none"
        self._any = "*" in entries
        self._entries = [_entry(entry.lower()) for entry in entries if entry != "*"]

    def check(self, value: object) -> None:
        """Raises ValueError unless the URL is allowed. The message follows the URL's name, and does not quote it."""
        if isinstance(value, str) and len(value) > URL_CHARACTERS:
            raise ValueError(f"must be a URL of at most {URL_CHARACTERS:,} characters")
        plain = isinstance(value, str) and value.isprintable() and " " not in value
        if not (url := plain and _URL.fullmatch(str(value))):
            raise ValueError("must be a plain http or https URL, with an ASCII host, no user name and no spaces")
        port = int(url["port"] or (443 if url["scheme"].lower() == "https" else 80))
        if (host := _canonical(url["host"].lower())) is None or not 0 < port < 65536:
            raise ValueError("must have its host and port in their usual form")
        if not (self._any or any(_covers(entry, host, port) for entry in self._entries)):
            raise ValueError(f"must be on an allowed host ({self._shown})")


def _entry(text: str) -> tuple[str, int | None]:
    """Parses an entry into its host, or a suffix that begins with a dot, and its port if it names one."""
    match = _ENTRY.fullmatch(text)
    host = match and _canonical(match["host"])
    if not match or not host or (match["any"] and (host.startswith("[") or host.rpartition(".")[2].isdigit())):
        raise ValueError("must each be like api.corp.example, *.corp.example:8443, 10.0.0.5 or [::1], in ASCII")
    return ("." if match["any"] else "") + host, int(match["port"]) if match["port"] else None


def _covers(entry: tuple[str, int | None], host: str, port: int) -> bool:
    name, only_port = entry
    return (host.endswith(name) if name.startswith(".") else host == name) and only_port in (None, port)


def _canonical(host: str) -> str | None:
    """The host's normal form. None for an address such as 0x7f.1 or 010.0.0.1, which resolvers read differently."""
    try:
        if host.startswith("["):
            return f"[{ipaddress.IPv6Address(host[1:-1])}]"
        return str(ipaddress.IPv4Address(host)) if _NUMERIC.fullmatch(host.rpartition(".")[2]) else host
    except ValueError:
        return None
