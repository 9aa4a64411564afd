"""One log line and one count for each of the router's decisions, made before the call goes on."""

import contextlib
import logging
import os
from functools import partial
from pathlib import Path

from opentelemetry.metrics import Counter

from hermes_agent.mesh import metrics
from hermes_agent.store.audit.records import Record
from hermes_wire import logs
from hermes_wire.errors import SetupError
from hermes_wire.redact import describe_exception

log = logging.getLogger("hermes.audit")


def decisions() -> Counter:
    about = "Calls that the router allowed or refused."
    return metrics.meter("router").create_counter("hermes.policy.decisions", "{call}", about)


class LogLines:
    """Writes to the log, or to `file` where the log is somebody's terminal."""

    def __init__(self, file: Path | None) -> None:
        self._counter = decisions()
        self.problem = ""
        self._log, self._file = log, None
        if file:
            try:
                self._file = open(file, "a", encoding="utf-8", opener=partial(os.open, mode=0o600))  # noqa: SIM115 - `close` closes it.
            except OSError as error:
                raise SetupError(f"Cannot write audit records to {file}: {error.strerror}.") from None
            handler = logs.Handler(self._file)
            handler.setFormatter(logs.JsonLines())
            self._log = logging.Logger(log.name, logging.INFO)
            self._log.addHandler(handler)

    def write(self, record: Record, tool: str, run_id: str) -> bool:
        """Returns whether the line could be written.

        `tool` is a name from the catalog or `unknown`, so that a model cannot make up new series of the metric.
        """
        self._counter.add(1, {"tool": tool, "rule": record.rule, "outcome": record.outcome})
        fields: dict[str, object] = {
            "user": record.user,
            "roles": record.roles,
            "actor": record.actor or None,
            "address": record.address or None,
            "agent": record.agent or None,
            "agent_version": record.agent_version or None,
            "policy_version": record.policy_version or None,
            "run_id": run_id or None,
            "call_key": record.call_id,
            "tool": record.tool,
            "arguments_sha256": record.arguments_sha256 or None,
            "rule": record.rule,
            "outcome": record.outcome,
            "warnings": list(record.warnings),
            "approved_by": record.approved_by,
        }
        try:
            if self._log.isEnabledFor(logging.INFO):  # `info` would search the stack for this line's number.
                line = logging.LogRecord(log.name, logging.INFO, __file__, 0, "policy decision", (), None)
                vars(line).update(fields=fields, required=True)
                self._log.handle(line)
        except (OSError, ValueError) as error:  # A closed stream raises ValueError.
            if not self.problem:
                cause = describe_exception(error)
                self.problem = f"Audit records cannot be written, so only reads are allowed. {cause}"
                logging.getLogger("hermes.router").error("%s", self.problem)
            return False
        self.problem = ""
        return True

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
