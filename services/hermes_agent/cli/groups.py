"""Groups of commands, such as `hermes runs`, and the options that every command of a mesh has."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from typer import Exit, Typer
from typer.core import TyperGroup

from hermes_agent.cli.options import HERE, Address, Claims, Json, Project, Roles, User

Command = Callable[..., int | None]


class _Group(TyperGroup):
    """Has its hand-written commands, and on demand the declared ones, which take the client's import to find."""

    def list_commands(self, ctx: Any) -> list[str]:
        from hermes_agent.cli.declared_commands import commands_of

        self.commands = {**commands_of(str(self.name)), **self.commands}
        return super().list_commands(ctx)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            self.list_commands(ctx)
        return super().get_command(ctx, cmd_name)


def group(name: str, summary: str) -> Typer:
    return Typer(name=name, help=summary, cls=_Group, no_args_is_help=True, rich_markup_mode=None)


def mesh_command(
    parent: Typer, name: str | None = None, *, user: Any = User, claims: bool = False
) -> Callable[[Command], None]:
    """Add a command that talks to a mesh. Its function takes a CommandContext first, and returns the exit status.

    The command gains --project, --address and --json. It gains --user and --role too, unless `user` is None, which is
    otherwise the type of --user with its help. One that leads to calls asks for --claim with `claims`.
    """
    shared: list[Any] = [("user", user, None), ("roles", Roles, None)] if user else []
    shared += [("claims", Claims, None)] if claims else []
    shared += [("project", Project, HERE), ("address", Address, None), ("as_json", Json, False)]

    def add(function: Command) -> None:
        @functools.wraps(function)
        def command(
            project: Path,
            address: str | None,
            as_json: bool,
            user: Any = None,
            roles: Any = None,
            claims: Any = None,
            **own: Any,
        ) -> None:
            from hermes_agent.cli.context import CommandContext, who_of

            raise Exit(function(CommandContext(project, address, who_of(user, roles, claims), as_json), **own) or 0)

        _, *own = inspect.signature(function).parameters.values()
        parent.command(name)(with_parameters(command, [*own, *(keyword(*each) for each in shared)]))

    return add


def keyword(name: str, kind: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)


def with_parameters(function: Any, parameters: list[inspect.Parameter]) -> Any:
    """The function, which now shows these parameters to typer in place of its own."""
    function.__signature__ = inspect.Signature(parameters)
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function
