"""The RPCs that start runs."""

from functools import partial

from hermes_agent.decision.api import requests, turns
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.handlers.chats import ChatHandlers, ChatMessage
from hermes_agent.decision.api.run_keys import RunKey
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.runs.admission import Busy
from hermes_agent.decision.runs.chats import link
from hermes_agent.decision.runs.definitions import NotAllowed, Undefined
from hermes_agent.decision.runs.direct_calls import KeyReused
from hermes_agent.decision.runs.store import SessionHeld, chats, questions, sessions, tombstones
from hermes_agent.mesh.copies import replace
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_agent.store import Conflict, files, ids
from hermes_wire import tracing
from hermes_wire.servers import Rpc


class StartHandlers(ChatHandlers):
    async def Run(self, request: pb.RunRequest, caller: Caller, rpc: Rpc) -> pb.Run:
        state = await self.runner.until_at_rest(await self._start(request, caller, rpc))
        return await self._run_view(state, caller)

    async def StartRun(self, request: pb.RunRequest, caller: Caller, rpc: Rpc) -> pb.Run:
        return await self._run_view(await self._start(request, caller, rpc), caller)

    async def _start(self, request: pb.RunRequest, caller: Caller, rpc: Rpc) -> RunState:
        definitions, task = self.definitions, requests.task(request.input)
        if request.team and (request.agent or request.memory_namespace or request.suggested_steps):
            raise requests.BadRequest("A team's run takes no agent, memory namespace or suggested steps.")
        canary = self._side_asked(request.canary, caller) if request.HasField("canary") else None
        if request.team:
            started = definitions.team_run(requests.name("team", request.team), caller, task, canary)
            namespace = ""
        else:
            agent = requests.name("agent", request.agent) or "default"
            namespace = requests.name("namespace", request.memory_namespace)
            try:
                started = definitions.agent_run(agent, caller, task, namespace, canary)
            except (Undefined, NotAllowed):  # An answer names no agent, and needs no default one.
                if not request.agent and (answered := await self._answer_without_agent(request, caller)):
                    return answered
                raise
            namespace = namespace or self.config.agents[agent].side(started.canary).memory_namespace or ""
        attached, chat = requests.attachments(request.attachments), turns.of(request)
        started = replace(
            started,
            attachments=tuple(each.ref for each in attached),
            chat=chat.chat if chat else None,
            session=requests.name("session", request.session),
            typed=requests.typed(request.typed) if request.HasField("typed") else None,
            context_json=requests.context(request.context_json),
            suggested_steps=requests.suggested_steps(request.suggested_steps),
        )
        key = RunKey(request, caller, started, namespace, attached, chat.digest if chat else "")
        if chat:
            digests = link.digests(caller.user, chat.turns, task, key.request_digest)
            message = ChatMessage(started, chat.turns, attached, digests, key.stored, request.resent)
            if isinstance(taken := await self._take_in_chat(message, caller), RunState):
                return taken
            started, attached = taken, attached + chat.files
        names_agent = bool(request.agent or request.team)
        answering = partial(self._answer_in_session, started, caller, key.stored, attached, names_agent)
        # An answer that is sent again to a clear session is found below, when its key is in the way.
        is_clear = not started.session or await self.store.sessions.is_clear(started.user, started.session)
        if not is_clear and (answered := await answering()):
            return answered
        if not started.team:
            await self.models.get(self.models.chain(started.agent.model)[0])  # This raises if its config is faulty.
        room = self.store.sessions.room(started.user, started.session)
        try:
            if not is_clear:
                await self.store.sessions.check(started.user, started.session)
            run_id, parent = ids.new_id() if attached or chat else "", tracing.from_metadata(rpc)
            storing = files.adding(attached, files.Owner(started.user, started.actor, run_id))
            if started.session:
                storing.append(room)
            if started.session and key.stored.key:
                storing.append(questions.key_unused(caller.user, key.stored.key))
            if started.chat:
                storing.append(chats.adding(caller.user, started.chat.id, run_id, digests))
            return await self.runner.start(started, key.stored, parent, run_id=run_id, alongside=storing)
        except (Conflict, SessionHeld, Busy) as error:  # What is in the way may be this very request's own run.
            if earlier := await self._earlier(caller, key):
                return earlier
            if started.session and (answered := await answering()):  # A question may have opened meanwhile.
                return answered
            stored = key.stored
            if stored.key and await tombstones.has_request(self.store.database, caller.user, stored.key, stored.digest):
                raise tombstones.RequestDeleted from None
            if isinstance(error, Conflict) and error.statement == room:
                raise Busy(f"The session has its limit of {sessions.MOST_OPEN} runs. Try again shortly.") from None
            raise

    async def _earlier(self, caller: Caller, key: RunKey) -> RunState | None:
        if (found := await self.store.log.by_request(caller.user, key.stored.key)) is None:
            return None
        run_id, digest = found
        if not key.repeats(digest, (earlier := await self._run(run_id, caller)).started):
            raise KeyReused
        return earlier
