"""One record and one count for each of the router's decisions, made before the call goes on."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from hermes_agent.mesh import metrics
from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest
from hermes_wire import logs
from hermes_wire.errors import SetupError
from hermes_wire.redact import describe_exception

log = logging.getLogger("hermes.audit")


class Audit:
    """Writes audit records to the log, or to `file` where the log is somebody's terminal."""

    def __init__(self, file: Path | None) -> None:
        self._counter = metrics.meter("router").create_counter(
            "hermes.policy.decisions", unit="{call}", description="Calls that the router allowed or refused."
        )
        self.problem = ""
        self._log, self._file = log, None
        if file:
            try:
                self._file = open(file, "a", opener=partial(os.open, mode=0o600))  # noqa: SIM115 - `close` closes it.
            except OSError as error:
                raise SetupError(f"Cannot write audit records to {file}: {error.strerror}.") from None
            handler = logs.Handler(self._file)
            handler.setFormatter(logs.JsonLines())
            self._log = logging.Logger(log.name, logging.INFO)
            self._log.addHandler(handler)

    def record(
        self, call: CallRequest, tool: str, arguments: str, rule: str, outcome: str, warnings: Sequence[str] = ()
    ) -> dict[str, object] | None:
        """Writes a record and returns it, or None if it could not be written.

        `tool` is a name from the catalog or `unknown`, so that a model cannot make up new series of the metric.
        """
        caller = call.context
        self._counter.add(1, {"tool": tool, "rule": rule, "outcome": outcome})
        fields: dict[str, object] = {
            "user": caller.user,
            "roles": list(caller.roles),
            "actor": caller.actor or None,
            "address": caller.address or None,
            "agent": caller.agent or None,
            "run_id": caller.run_id or None,
            "call_key": caller.call_key,
            "tool": call.tool[:128],
            "arguments_sha256": hashlib.sha256(arguments.encode()).hexdigest(),
            "rule": rule,
            "outcome": outcome,
            "warnings": list(warnings),
            "approved_by": [approval.user for approval in call.approvals],
        }
        try:
            self._log.info("policy decision", extra={"fields": fields, "required": True})
        except (OSError, ValueError) as error:  # A closed stream raises ValueError.
            if not self.problem:
                cause = describe_exception(error)
                self.problem = f"Audit records cannot be written, so only reads are allowed. {cause}"
                logging.getLogger("hermes.router").error("%s", self.problem)
            return None
        self.problem = ""
        return fields

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
