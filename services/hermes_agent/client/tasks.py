# mypy: disable-error-code="empty-body"
"""The operations that give an agent a task, say which agents there are, and list and reset conversations."""

import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Unpack

from hermes_agent.client.approvals import ApprovalOperations, decide_one, watch_and_decide
from hermes_agent.client.operations import About, Limit, Operation
from hermes_agent.client.requests import RunOptions, Who, build, only_who
from hermes_agent.client.results import Event, Page, Run


@dataclass(frozen=True, kw_only=True)
class Startable:
    """An agent or a team. `version` is that of its stable side, and `canary` says whether this user gets the other."""

    name: str
    description: str
    version: str = ""
    canary_version: str | None = None
    canary_share: float | None = None
    canary: bool = False


@dataclass(frozen=True, kw_only=True)
class Agents:
    """What `user` may start. An `operator` may also do what needs the role `admin`."""

    user: str
    operator: bool
    agents: list[Startable]
    teams: list[Startable]


@dataclass(frozen=True, kw_only=True)
class Session:
    """A conversation. `title` is the start of its first task, and `waiting` says that one of its runs is paused.

    `agent`, `state` and `last_time` are those of its newest run.
    """

    session: str
    title: str
    agent: str
    last_run_id: str
    state: str
    last_time: datetime
    waiting: bool


class TaskOperations(ApprovalOperations):
    @Operation()
    async def run(self, input: str, **options: Unpack[RunOptions]) -> Run:
        """Start a run and wait until it ends or pauses. Cancelling the wait does not end the run."""
        who, on_approval = only_who(options), options.get("on_approval")
        run = await self._call("Run", _request(input, options), Run, who, retry=True)
        while on_approval and await decide_one(self, run, on_approval, who):
            run = await self.wait(run.run_id, **who)
        return run

    @Operation()
    async def start(self, input: str, **options: Unpack[RunOptions]) -> Run:
        """Start a run, and return once it is stored."""
        if options.get("on_approval"):
            raise TypeError("`start` does not wait, so it cannot ask; give `on_approval` to `run` or `stream`")
        return await self._call("StartRun", _request(input, options), Run, only_who(options), retry=True)

    @Operation()
    async def stream(self, input: str, **options: Unpack[RunOptions]) -> AsyncGenerator[Event]:
        """Start a run and watch it."""
        who, on_approval = only_who(options), options.get("on_approval")
        events = self._watch(build("WatchRun", who), who, _request(input, options))
        if on_approval:
            events = watch_and_decide(self, events, on_approval, who)
        async with aclosing(events):
            async for event in events:
                yield event

    @Operation("ListAgents")
    async def list_agents(self, **who: Unpack[Who]) -> Agents:
        """Who the caller is taken for, and the agents and teams that they may start."""

    @Operation("ListSessions", "GET /sessions", "sessions list")
    async def list_sessions(
        self,
        *,
        session: Annotated[str | None, About("Only the session of exactly this name.")] = None,
        limit: Limit = 50,
        page_token: str = "",
        **who: Unpack[Who],
    ) -> Page[Session]:
        """List your sessions, the one with the newest run first."""

    @Operation("ResetSession", "POST /sessions/{session:path}/reset", "sessions reset")
    async def reset_session(self, session: str, **who: Unpack[Who]) -> int:
        """Drop a session's calls and results from the prompt, and keep its tasks and answers.

        Returns the number of ended runs that this applies to.
        """


def _request(input: str, options: RunOptions) -> Any:
    """The request for a new run. It always has a key, so that it can be sent again if its answer is lost."""
    if unknown := options.keys() - RunOptions.__optional_keys__:
        known = ", ".join(sorted(RunOptions.__optional_keys__))
        raise TypeError(f"a run has no option `{unknown.pop()}`; it has {known}")
    fields: dict[str, Any] = {**options, "on_approval": None, "context": options.get("context") or {}}
    fields["request_key"] = options.get("request_key") or secrets.token_hex(16)
    fields["chat"] = options.get("turns") is not None
    if isinstance(steps := options.get("suggested_steps"), str):
        fields["suggested_steps"] = [steps]
    return build("StartRun", only_who(options), input=input, **fields)
