"""The network address that a request came from."""

import functools
import hmac
import ipaddress
import os
from collections.abc import Sequence
from urllib.parse import unquote

from hermes_agent.config import gateway_key
from hermes_wire import keys
from hermes_wire.servers import Rpc

Ip = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def address(rpc: Rpc, proxies: Sequence[Network]) -> str:
    """The caller's address. Empty if it is not known, which no `allow_networks` admits.

    Each proxy appends whom it heard from, so the header is believed from its end, for as long as the hops are trusted.
    A gateway is trusted by its key too. One that is not trusted never lends its own address to its callers.
    """
    kind, _, rest = unquote(rpc.peer()).partition(":")
    current = _parse("127.0.0.1" if kind == "unix" else rest)
    hops = [hop.strip() for value in keys.header(rpc, "x-forwarded-for") for hop in value.split(",")]
    if (marks := keys.header(rpc, gateway_key.HEADER)) and hops:
        caller = _parse(hops.pop())
        trusted = _is_key(marks[0]) or (current and any(current in network for network in proxies))
        all_local = current and caller and current.is_loopback and caller.is_loopback
        current = caller if trusted else current if all_local else None
    while current and hops and any(current in network for network in proxies):
        current = _parse(hops.pop())
    return str(current or "")


def _is_key(given: str) -> bool:
    key = os.environ.get(gateway_key.VARIABLE, "")
    return bool(key) and hmac.compare_digest(given.encode(), key.encode())


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> Ip | None:
    """An IP address, from text with or without a port."""
    host = (
        text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0] if text.count(":") == 1 else text
    )
    try:
        ip = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return getattr(ip, "ipv4_mapped", None) or ip
