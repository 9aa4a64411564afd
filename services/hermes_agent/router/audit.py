"""One record and one count for each of the router's decisions, made before the call goes on."""

import hashlib
import logging
import os
from pathlib import Path

from hermes_tools._proto.internal.v1.router_pb2 import CallRequest
from hermes_tools._wire import logs, metrics
from hermes_tools._wire.errors import SetupError

log = logging.getLogger("hermes.audit")


class Audit:
    """Records go to the log, or to `file` where the log is somebody's terminal."""

    def __init__(self, file: Path | None) -> None:
        self._counter = metrics.meter("router").create_counter(
            "hermes.policy.decisions", unit="{call}", description="Calls that the router allowed or refused."
        )
        self._log = log
        if file:
            try:
                os.close(os.open(file, os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o600))
                handler = logging.FileHandler(file)
            except OSError as error:
                raise SetupError(f"Cannot write audit records to {file}: {error.strerror}.") from None
            handler.setFormatter(logs.JsonLines())
            self._log = logging.Logger(log.name, logging.INFO)
            self._log.addHandler(handler)

    def record(self, call: CallRequest, tool: str, arguments: str, rule: str, outcome: str) -> None:
        """`tool` is a name from the catalog or `unknown`, so that a model cannot make up new series of the metric."""
        caller = call.context
        self._counter.add(1, {"tool": tool, "rule": rule, "outcome": outcome})
        fields = {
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
            "approved_by": [approval.user for approval in call.approvals],
        }
        self._log.info("policy decision", extra={"fields": fields})

    def close(self) -> None:
        for handler in self._log.handlers if self._log is not log else ():
            handler.close()
