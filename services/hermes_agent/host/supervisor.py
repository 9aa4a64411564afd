"""`hermes serve`: each service, and the project's tools, as a supervised process."""

import asyncio
import logging
import os
import secrets
import signal
from collections.abc import Callable, Coroutine

from hermes_agent import gateway
from hermes_agent.config import Config, gateway_key
from hermes_agent.host import serve_lock
from hermes_agent.host.children import Child, scratch_folder
from hermes_agent.host.roles import Role
from hermes_tools import folder
from hermes_wire import addresses, tasks

log = logging.getLogger("hermes.host")


def serve(config: Config, *, insecure: bool) -> None:
    """Until SIGTERM or Ctrl-C. Raises SetupError."""
    with serve_lock.hold(config.state_folder()) as announce, scratch_folder() as scratch:
        os.environ.setdefault(gateway_key.VARIABLE, secrets.token_hex(32))
        children = [Child(role, scratch, config, quiet=False) for role in _roles(config, scratch, insecure)]

        def gateway_to(decision: str) -> Child | None:
            if reason := _why_no_gateway(config):
                log.info("%s", reason)
                return None
            role = Role(
                name="gateway",
                folder=str(config.folder),
                insecure=insecure,
                next_hop=decision,
                any_port="gateway" not in config.services.model_fields_set,
            )
            return Child(role, scratch, config, quiet=False)

        asyncio.run(_supervise(children, lambda: _start(children, announce, gateway_to)))


def _why_no_gateway(config: Config) -> str:
    asked_for = "gateway" in config.services.model_fields_set
    if config.tls and config.tls.mutual and not (config.authenticates_callers or asked_for):
        return (
            "The gateway is not started: it would let in callers with no certificate and no token. "
            "Set `auth.tokens`, or `services.gateway` to start it anyway."
        )
    return gateway.missing_extra()


def _roles(config: Config, scratch: str, insecure: bool) -> list[Role]:
    """Innermost first. A service that the config gives no address listens where only this user can reach it."""
    at = {name: f"unix:{scratch}/{name}" for name in ("tools", "executor", "router")}
    at |= {name: getattr(config.services, name) for name in ("decision", *config.services.model_fields_set)}
    local = [at["tools"]] if folder.files(config.folder) or config.has_imports else []
    next_hops = {
        "tools": None,
        "executor": None,
        "router": addresses.dialable(at["executor"]),
        "decision": addresses.dialable(at["router"]),
    }
    return [
        Role(name=name, folder=str(config.folder), listen=at[name], insecure=insecure, next_hop=hop, local_tools=local)
        for name, hop in next_hops.items()
        if local or name != "tools"
    ]


def stop_on_signal() -> asyncio.Event:
    """Set by the first signal to stop. A second one ends this process at once, and the children follow it."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    signals = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

    def on_signal() -> None:
        stop.set()
        for number in signals:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)

    for number in signals:
        loop.add_signal_handler(number, on_signal)
    return stop


async def _supervise(children: list[Child], start: Callable[[], Coroutine[None, None, None]]) -> None:
    stop = stop_on_signal()
    starting, stopped = asyncio.create_task(start()), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([starting, stopped], return_when=asyncio.FIRST_COMPLETED)
        if starting.done():
            starting.result()
            await stopped
    finally:
        await tasks.cancel(starting, stopped)
        for child in reversed(children):
            await child.stop()


async def _start(
    children: list[Child], announce: Callable[[str], None], gateway_to: Callable[[str], Child | None]
) -> None:
    """In two waves, so that the router's first look finds the tools, and no caller finds the router missing."""
    for wave in (children[:-2], children[-2:]):
        for child in wave:
            await child.spawn()
        for child in wave:
            await child.ready()
    address = addresses.dialable(children[-1].address)
    announce(address)
    log.info("Hermes is ready at %s. Commands in this project now use it; Ctrl-C stops it.", address)
    if door := gateway_to(address):
        children.append(door)  # last, so that it stops first and no command waits for it
        await door.spawn()
        await door.ready()
        log.info("The console and the HTTP API are at http://%s", addresses.dialable(door.address))
