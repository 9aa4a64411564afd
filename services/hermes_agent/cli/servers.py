"""The commands that run until they are stopped."""

from pathlib import Path

from hermes_agent.config import Config, environment
from hermes_agent.host import roles
from hermes_agent.host.roles import Role
from hermes_wire import logs, specs
from hermes_wire.errors import SetupError

__all__ = ["Role", "serve_all", "serve_one", "serve_reloading", "tool_key"]


def serve_one(role: Role) -> None:
    environment.load(Path(role.folder))
    logs.configure(service=True)
    roles.run(role)


def serve_reloading(role: Role) -> None:
    from hermes_agent.host import reloader

    config = Config(Path(role.folder))
    logs.configure(service=True)
    reloader.serve(role, config)


def serve_all(project: Path, insecure: bool) -> None:
    from hermes_agent.host import supervisor

    config = Config(project)
    logs.configure(service=True)
    supervisor.serve(config, insecure=insecure)


def tool_key(project: Path, server: str) -> str:
    specs.check_server_name(server)
    config = Config(project)
    if not (keys := roles.tool_keys(config, server)):
        raise SetupError(
            f"{config.document.path} has no `auth.mesh_token` to make keys from. `openssl rand -hex 32` makes one."
        )
    return keys[0]
