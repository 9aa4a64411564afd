"""The commands that run until they are stopped."""

from pathlib import Path

from hermes_agent.config import Config
from hermes_agent.config.project import load_environment
from hermes_agent.host import roles
from hermes_agent.host.roles import Role
from hermes_tools._wire import logs

__all__ = ["Role", "serve_all", "serve_one"]


def serve_one(role: Role) -> None:
    load_environment(Path(role.folder))
    logs.configure(service=True)
    roles.play(role)


def serve_all(project: Path, insecure: bool) -> None:
    from hermes_agent.host import supervisor

    config = Config(project)
    logs.configure(service=True)
    supervisor.serve(config, insecure=insecure)
