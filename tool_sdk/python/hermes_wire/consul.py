"""How a tool server appears in Consul: a service of its own name, with the tag TAG and a TTL check."""

import asyncio
import contextlib
import logging
import os
import re
from urllib.parse import urlsplit

import aiohttp
from consul.aio import Consul
from consul.exceptions import ConsulException

from hermes_wire import addresses, tasks
from hermes_wire.errors import SetupError
from hermes_wire.redact import describe_exception

log = logging.getLogger("hermes.consul")

TAG = "hermes-tools"
ERRORS = (ConsulException, aiohttp.ClientError, OSError, TimeoutError)
HEARTBEAT_SECONDS = 2
REQUEST_SECONDS = 3


def connect(url: str) -> Consul:
    """A client, which takes its ACL token and TLS files from Consul's own variables. The caller closes it."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # The port is not a number, or a bracket is unclosed.
        valid = False
    if not valid:
        raise SetupError("Consul's address must be a URL, such as http://127.0.0.1:8500.")
    host = f"[{parts.hostname}]" if ":" in str(parts.hostname) else parts.hostname
    port = parts.port or (443 if parts.scheme == "https" else 80)
    ca, cert, key = (os.environ.get(f"CONSUL_{name}") or None for name in ("CACERT", "CLIENT_CERT", "CLIENT_KEY"))
    if not re.fullmatch("[!-~]*", token := os.environ.get("CONSUL_HTTP_TOKEN", "").strip()):
        raise SetupError("CONSUL_HTTP_TOKEN must be ASCII text with no spaces.")
    try:
        own = (cert, key) if cert else None
        # A router holds one blocking query open for each of many tool servers, and bounds them itself.
        client = Consul(
            host=host, port=port, scheme=parts.scheme, verify=ca or True, cert=own, connections_limit=10_000
        )
    except OSError as error:
        raise SetupError(
            f"CONSUL_CACERT, CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY must name PEM files: {error}"
        ) from None
    client.token = token or None  # The library would read the variable itself, and send a trailing line break.
    return client


class Registration:
    """Keeps one instance registered, also when Consul is away at first or forgets it later."""

    def __init__(self, url: str, name: str, address: str, meta: dict[str, str]) -> None:
        self._url, self._name, self._meta = url, name, meta
        self._host, self._port = addresses.split(address)
        self._id = f"{name}-{self._host.replace(':', '-')}-{self._port}"
        self._registered = self.ever_registered = False
        self._last_error = ""

    async def __aenter__(self) -> None:
        self._consul = connect(self._url)
        await self._heartbeat()
        self._task = asyncio.create_task(self._keep_registered())

    async def __aexit__(self, *_: object) -> None:
        await tasks.cancel(self._task)
        with contextlib.suppress(*ERRORS):  # If this fails, the TTL check expires instead.
            await asyncio.wait_for(self._consul.agent.service.deregister(self._id), REQUEST_SECONDS)
        await self._consul.close()

    async def _keep_registered(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            await self._heartbeat()

    async def _heartbeat(self) -> None:
        # A forgotten check is an error in old versions of Consul, and a 404, which reads as False, in new ones.
        with contextlib.suppress(*ERRORS):
            async with asyncio.timeout(REQUEST_SECONDS):
                if self._registered and await self._consul.agent.check.ttl_pass(self._id):
                    return
        try:
            async with asyncio.timeout(REQUEST_SECONDS):  # On Python 3.11, `wait_for` can swallow a cancellation.
                await self._register()
        except ERRORS as error:
            self._registered = False
            if self._last_error != (cause := describe_exception(error)):
                log.warning("Cannot register in Consul at %s, and will keep trying: %s", self._url, cause)
            self._last_error = cause
        else:
            self._registered, self.ever_registered, self._last_error = True, True, ""
            log.info("Registered in Consul as %s", self._id)

    async def _register(self) -> None:
        check = {"CheckID": self._id, "TTL": "10s", "Status": "passing", "DeregisterCriticalServiceAfter": "1m"}
        found = await self._consul.agent.service.register(
            self._name, self._id, self._host, self._port, tags=[TAG], check=check, meta=self._meta
        )
        if not found:
            raise ConsulException("404: there is no Consul agent at this URL")
