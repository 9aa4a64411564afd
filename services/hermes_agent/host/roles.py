"""Gives this process to one service, or to the project's tools."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hermes_agent.config import Config
from hermes_tools._wire import process

OnReady = Callable[[str, list[str]], None]  # the address, and the problems


@dataclass(frozen=True, kw_only=True)
class Role:
    """`name` is decision, router, executor or tools. An address that is left out comes from the config."""

    name: str
    folder: str
    listen: str | None = None
    insecure: bool = False
    next_hop: str | None = None
    local_tools: list[str] = field(default_factory=list)
    server_name: str = "tools"
    advertise: str | None = None
    registers: bool = False


def play(role: Role, on_ready: OnReady | None = None, on_file: Callable[[Path], None] = lambda _: None) -> None:
    """Until SIGTERM or Ctrl-C. Raises SetupError."""
    config = Config(Path(role.folder))
    if role.name == "tools":
        _serve_tools(role, config, on_ready, on_file)
    else:
        ready = None if on_ready is None else lambda address: on_ready(address, [])
        process.run_until_signalled(_service(role, config), f"the {role.name} service", on_ready=ready)


def _service(role: Role, config: Config) -> process.Serving:
    """Each process imports its own service alone."""
    listen = role.listen or getattr(config.services, role.name)
    if role.name == "decision":
        from hermes_agent.decision import Decision

        return Decision(config, listen, role.next_hop or config.services.router, insecure=role.insecure)
    if role.name == "router":
        from hermes_agent.router import Router

        executor = role.next_hop or config.services.executor
        return Router(config, listen, executor, local_tools=role.local_tools, insecure=role.insecure)
    from hermes_agent.executor import Executor

    return Executor(listen, insecure=role.insecure)


def _serve_tools(role: Role, config: Config, on_ready: OnReady | None, on_file: Callable[[Path], None]) -> None:
    from hermes_agent.toolservers import folder
    from hermes_tools import ToolServer, _server
    from hermes_tools._wire.redact import describe_exception

    assert role.listen
    consul = config.discovery.consul if role.registers else None
    os.chdir(config.folder)
    tools, failures = folder.load(config.folder, on_file)
    server = ToolServer(
        tools,
        role.listen,
        name=role.server_name,
        consul=consul,
        advertise=role.advertise,
        insecure=role.insecure,
        problems=[f"Cannot load {place}: {describe_exception(error)}" for place, error in failures],
    )
    _server.run(server, None if on_ready is None else lambda address: on_ready(address, server.problems))
