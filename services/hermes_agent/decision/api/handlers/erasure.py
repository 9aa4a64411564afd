"""The RPCs that delete a run and erase a user."""

import asyncio
import logging

from hermes_agent.decision.api import requests
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.eraser import Eraser
from hermes_agent.decision.api.handlers.base import Handlers
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.runs import deleter
from hermes_agent.decision.runs.store import backfills
from hermes_agent.decision.runs.store.search import index
from hermes_agent.decision.triggers import notices
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_agent.store import erasures
from hermes_agent.store.audit import erasure as audit
from hermes_wire.servers import Rpc

log = logging.getLogger("hermes.runs")

BATCH_SECONDS = 0.5  # By then every router has stored the audit records that it was gathering.


class ErasureHandlers(Handlers):
    async def DeleteRun(self, request: pb.GetRunRequest, caller: Caller, rpc: Rpc) -> pb.DeleteRunResponse:
        run = await self._run(request.run_id, caller)
        await backfills.finish(self.store.database, self.config.audit.redact)
        count = await deleter.delete(self.store, run)
        fields = {"run_id": request.run_id, "runs": count, "by": caller.user, "actor": caller.actor}
        log.info("run deleted", extra={"fields": fields})
        return pb.DeleteRunResponse(runs=count)

    async def EraseUser(self, request: pb.EraseUserRequest, caller: Caller, rpc: Rpc) -> pb.Erasure:
        caller.must_be_operator("erase a user")
        if (name := requests.name("name", request.name)) in ("", notices.PUBLISHER):
            raise BadRequest("Name the user to erase.")
        database = self.store.database
        erasure_id = await erasures.begin(database, name, caller.user, caller.actor)
        await backfills.finish(self.store.database, self.config.audit.redact)
        eraser = Eraser(name, caller.user, self.config, self.store, self.runner, self.recall)
        counts = await eraser.erase(self._flush_audit)
        record = audit.record(erasure_id, name, caller.user, caller.actor, caller.roles)
        await database.write([erasures.finishing(erasure_id, counts), *record, index.merging()])
        await database.purge()
        fields = {"erasure_id": erasure_id, "user": name, "by": caller.user, "actor": caller.actor}
        log.info("user erased", extra={"fields": fields | counts})
        return pb.Erasure(erasure_id=erasure_id, name=name, **counts)

    async def _flush_audit(self) -> None:
        if not self.runner.embedded:
            await asyncio.sleep(BATCH_SECONDS)
        if self.router.has_sent_calls:
            await self.router.flush_audit()
