"""The blocking client."""

from collections.abc import Iterator, Mapping
from typing import Any, Self, Unpack

from hermes_agent.client import background
from hermes_agent.client.asynchronous import AsyncClient, Event, RunOptions
from hermes_agent.client.results import Call, Run, ToolInfo


class Client:
    """AsyncClient's methods, each blocking. Threads may share one, and it also works inside a running event loop."""

    def __init__(self, address: str, token: str | None = None) -> None:
        self._async = AsyncClient(address, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        background.wait(self._async.close())

    def run(self, input: str, **options: Unpack[RunOptions]) -> Run:
        return background.wait(self._async.run(input, **options))

    def start(self, input: str, **options: Unpack[RunOptions]) -> Run:
        return background.wait(self._async.start(input, **options))

    def stream(self, input: str, **options: Unpack[RunOptions]) -> Iterator[Event]:
        return background.iterate(self._async.stream(input, **options))

    def watch(self, run_id: str, *, user: str | None = None, stored_only: bool = False) -> Iterator[Event]:
        return background.iterate(self._async.watch(run_id, user=user, stored_only=stored_only))

    def get_run(self, run_id: str, *, user: str | None = None) -> Run:
        return background.wait(self._async.get_run(run_id, user=user))

    def list_runs(self, *, user: str | None = None, limit: int = 50) -> list[Run]:
        return background.wait(self._async.list_runs(user=user, limit=limit))

    def list_tools(self, *, user: str | None = None) -> list[ToolInfo]:
        return background.wait(self._async.list_tools(user=user))

    def call_tool(
        self,
        tool: str,
        arguments: Mapping[str, Any] | str = "{}",
        *,
        user: str | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> Call:
        return background.wait(self._async.call_tool(tool, arguments, user=user, context=context))

    def _catalog(self, user: str | None) -> tuple[list[ToolInfo], list[str]]:
        return background.wait(self._async._catalog(user))
