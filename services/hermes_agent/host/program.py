"""What an Agent and an AgentTeam share: runs on a mesh inside a Python program."""

import asyncio
import atexit
import inspect
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing, contextmanager
from dataclasses import replace
from typing import Any, Self, TypeVar, Unpack

from hermes_agent.client import Approval, AsyncClient, Attachment, HermesError, Run, UnknownOutcome, background
from hermes_agent.client.approvals import OnApproval, watch_and_decide
from hermes_agent.client.attachments import Attachments
from hermes_agent.client.channel import Token
from hermes_agent.client.completions import Completion
from hermes_agent.client.connections import ConnectionProgress
from hermes_agent.client.requests import RunOptions, TaskOptions, Who, only_who
from hermes_agent.client.results import ApprovalRecord, Event
from hermes_agent.client.runs import last_run
from hermes_agent.client.saved_login import SavedLogin
from hermes_agent.config import Config
from hermes_agent.host.embedded import EmbeddedMesh
from hermes_agent.host.outputs import OutputType
from hermes_agent.host.own_tools import SERVER_NAME, OwnTools
from hermes_agent.mesh.resolutions import Resolution
from hermes_wire import export
from hermes_wire.errors import SetupError

R = TypeVar("R")


@contextmanager
def config_errors() -> Iterator[None]:
    """Turn a fault in the config into a HermesError."""
    try:
        yield
    except SetupError as error:
        raise HermesError(str(error), "FAILED_PRECONDITION") from None


class Program:
    """Runs tasks on an embedded mesh, which starts with the first request.

    `label` marks its runs, so that only a program with their tools drives them. `target` names their agent or team.
    """

    def __init__(self, config: Config, label: str, target: RunOptions, output: OutputType) -> None:
        self._config, self._label, self._target, self._output = config, label, target, output
        self._tools = OwnTools()
        self._tool_server = AsyncExitStack()
        self._mesh: EmbeddedMesh | None = None
        self._changing = asyncio.Lock()

    def run(self, input: str, **options: Unpack[TaskOptions]) -> Run:
        """Run a task, and block until it ends or pauses. This also works inside a running event loop."""
        return background.wait(last_run(self._events(input, options, None)))

    async def arun(self, input: str, **options: Unpack[TaskOptions]) -> Run:
        """Run a task. Async tools run in the caller's event loop, so they can use its connections."""
        return await background.join(last_run(self._events(input, options, asyncio.get_running_loop())))

    def stream(self, input: str, **options: Unpack[TaskOptions]) -> Iterator[Event]:
        """Run a task, and yield each Step, Text as the model writes it, and last the Run."""
        return background.iterate(self._events(input, options, None))

    def astream(self, input: str, **options: Unpack[TaskOptions]) -> AsyncGenerator[Event]:
        return background.relay(self._events(input, options, asyncio.get_running_loop()))

    def get_file(self, file_id: str, **who: Unpack[Who]) -> Attachment:
        """The file that a run or a call lists under this id."""
        return background.wait(self._request(lambda client: client.get_file(file_id, **who)))

    def list_approvals(self, **who: Unpack[Who]) -> list[Approval]:
        """The open approvals of the project's runs, also from before this program started."""
        return background.wait(self._request(lambda client: client.list_approvals(**who)))

    def get_approval(self, approval_id: str, **who: Unpack[Who]) -> ApprovalRecord:
        """An approval, who decided it, and what became of its call."""
        return background.wait(self._request(lambda client: client.get_approval(approval_id, **who)))

    def list_outcomes(self, **who: Unpack[Who]) -> list[UnknownOutcome]:
        """The project's writes whose outcome is unknown, and that nobody has resolved."""
        return background.wait(self._request(lambda client: client.list_outcomes(**who)))

    def resolve_outcome(
        self, outcome_id: str, resolution: Resolution, note: str = "", **who: Unpack[Who]
    ) -> UnknownOutcome:
        """Record whether a write of unknown outcome `happened` or `not-happened`."""
        return background.wait(
            self._request(lambda client: client.resolve_outcome(outcome_id, resolution, note, **who))
        )

    def approve(self, approval_id: str, arguments: Mapping[str, Any] | None = None, **who: Unpack[Who]) -> Run:
        """Let a call be made, with `arguments` if given, and block until the run next ends or pauses."""
        return background.wait(self._request(lambda client: client.approve(approval_id, arguments, **who)))

    def reject(self, approval_id: str, reason: str = "", **who: Unpack[Who]) -> Run:
        """Refuse a call, and block until the run next ends or pauses."""
        return background.wait(self._request(lambda client: client.reject(approval_id, reason, **who)))

    def answer(
        self,
        run_id: str,
        text: str,
        *,
        question_id: str | None = None,
        attachments: Attachments | None = None,
        **who: Unpack[Who],
    ) -> Run:
        """Answer a run's open questions, or one of them, and block until the run next ends or pauses."""
        return background.wait(
            self._request(
                lambda client: client.answer(run_id, text, question_id=question_id, attachments=attachments, **who)
            )
        )

    def complete_call(
        self,
        ticket: str,
        result: Any = None,
        *,
        error: str | None = None,
        declined: bool = False,
        attachments: Attachments | None = None,
        **who: Unpack[Who],
    ) -> Completion:
        """Give a pending call its outcome, and block until its run next ends or pauses."""
        made = background.wait(
            self._request(
                lambda client: client.complete_call(
                    ticket, result, error=error, declined=declined, attachments=attachments, **who
                )
            )
        )
        return replace(made, run=self._output.applied(made.run))

    def begin_connection(self, name: str, *, redirect_uri: str, **who: Unpack[Who]) -> ConnectionProgress:
        """Get the provider's `url`, at which the user consents to a connection."""
        return background.wait(
            self._request(lambda client: client.begin_connection(name, redirect_uri=redirect_uri, **who))
        )

    def finish_connection(
        self,
        state: str,
        *,
        code: str | None = None,
        iss: str | None = None,
        error: str | None = None,
        **who: Unpack[Who],
    ) -> ConnectionProgress:
        """Pass on what the provider sent to the redirect URI. `resume` then gives each of its `run_ids`."""
        return background.wait(
            self._request(lambda client: client.finish_connection(state, code=code, iss=iss, error=error, **who))
        )

    def resume(self, run_id: str, **who: Unpack[Who]) -> Run:
        """Go on with a run that was paused, or whose program died, and block until it ends or pauses."""
        return background.wait(self._request(lambda client: client.resume(run_id, **who)))

    def retry(self, run_id: str, **who: Unpack[Who]) -> Run:
        """Go on with a run that failed, timed out or was cancelled, and block until it ends or pauses."""
        return background.wait(self._request(lambda client: client.retry(run_id, **who)))

    async def aapprove(self, approval_id: str, arguments: Mapping[str, Any] | None = None, **who: Unpack[Who]) -> Run:
        loop = asyncio.get_running_loop()
        return await background.join(self._request(lambda client: client.approve(approval_id, arguments, **who), loop))

    async def areject(self, approval_id: str, reason: str = "", **who: Unpack[Who]) -> Run:
        loop = asyncio.get_running_loop()
        return await background.join(self._request(lambda client: client.reject(approval_id, reason, **who), loop))

    async def aanswer(
        self,
        run_id: str,
        text: str,
        *,
        question_id: str | None = None,
        attachments: Attachments | None = None,
        **who: Unpack[Who],
    ) -> Run:
        loop = asyncio.get_running_loop()
        return await background.join(
            self._request(
                lambda client: client.answer(run_id, text, question_id=question_id, attachments=attachments, **who),
                loop,
            )
        )

    def close(self) -> None:
        """Stop the mesh, and cancel the runs that have not ended. The program's exit does this too."""
        atexit.unregister(self.close)
        if not background.forked():
            background.wait(self._stop())
            export.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _events(
        self, input: str, options: TaskOptions, caller: asyncio.AbstractEventLoop | None
    ) -> AsyncGenerator[Event]:
        if unknown := options.keys() - TaskOptions.__optional_keys__:
            known = ", ".join(sorted(TaskOptions.__optional_keys__))
            raise TypeError(f"an agent's run has no option `{unknown.pop()}`; it has {known}")
        client, ask = await asyncio.shield(self._ready()), options.get("on_approval")
        given: dict[str, Any] = {**options, **self._target, "on_approval": None}
        run = await client.start(input, **given)
        with self._tools.running_in(caller, run.run_id, run.trace_id):
            ask = _in_loop(ask, caller) if ask and caller else ask
            who = only_who(options)
            async with aclosing(watch_and_decide(client, client.watch(run.run_id, **who), ask, who)) as events:
                async for event in events:
                    yield self._output.applied(event)

    async def _request(
        self, act: Callable[[AsyncClient], Awaitable[R]], caller: asyncio.AbstractEventLoop | None = None
    ) -> R:
        client = await asyncio.shield(self._ready())
        with self._tools.running_in(caller, None):
            return self._output.applied(await act(client))

    async def _ready(self) -> AsyncClient:
        async with self._changing:
            with config_errors():
                self._refresh()
                if self._mesh is None:
                    await self._start()
                elif self._tools.update_server():
                    await self._router.refresh_local_tools()
            return self._client

    def _refresh(self) -> None:
        """Takes in what has changed in the program since the last request."""

    async def _start(self) -> None:
        listed = self._config.auth("tool_servers").tool_servers
        if listed is not None and SERVER_NAME not in listed:
            problem = f"must list `{SERVER_NAME}`, the server of an Agent's own tools."
            raise self._config.document.error(("auth", "tool_servers"), problem)
        mesh = EmbeddedMesh(self._config)
        try:
            await mesh.start_imports()
            await self._tool_server.enter_async_context(self._tools.server(mesh.tools_address))
            self._router = await mesh.start_router(local_tools=True, strict=False)
            await mesh.start_decision(program=self._label)
        except BaseException:
            await self._take_down(mesh)
            raise
        self._mesh, self._client = mesh, AsyncClient(mesh.address, self._token())
        atexit.register(self.close)

    def _token(self) -> Token:
        """HERMES_TOKEN, or else the project's login, as for a command."""
        login = SavedLogin.of_project(self._config.folder, "hermes login")
        has_login = self._config.authenticates_callers and login.exists()
        return os.environ.get("HERMES_TOKEN") or (login if has_login else None)

    async def _stop(self) -> None:
        async with self._changing:
            if mesh := self._mesh:
                self._mesh = None
                await self._take_down(mesh)
                await self._client.close()

    async def _take_down(self, mesh: EmbeddedMesh) -> None:
        await mesh.stop()
        await self._tool_server.aclose()


def _in_loop(ask: OnApproval, loop: asyncio.AbstractEventLoop) -> OnApproval:
    """Make an async `on_approval` run in its caller's event loop, as async tools do."""

    async def relayed(approval: Approval) -> Any:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(ask(approval), loop))

    return relayed if inspect.iscoroutinefunction(ask) else ask
