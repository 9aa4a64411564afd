"""An Agent's `output_schema`, which may be a Python type."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import pydantic

from hermes_agent.client import Run
from hermes_wire import jsontext

Result = TypeVar("Result")


class OutputType:
    """The JSON Schema of an answer, and the Python type, if any, that the answer is turned into."""

    def __init__(self, given: Mapping[str, Any] | type | None) -> None:
        self._adapter: pydantic.TypeAdapter[Any] | None = None
        self.schema = dict(given) if isinstance(given, Mapping) else None
        if given is not None and not isinstance(given, Mapping):
            self._adapter = pydantic.TypeAdapter(given)
            self.schema = self._adapter.json_schema()

    def applied(self, result: Result) -> Result:
        """A run with its `output` as that type. If the type's own validators refuse it, it is returned failed."""
        if not (self._adapter and isinstance(result, Run) and result.state == "succeeded" and result.trace_id):
            return result
        if result.parent_run_id:  # A child's output has another agent's type.
            return result
        is_text = result.agent.startswith("team:") and result.output is None and result.answer != "null"
        try:
            output = jsontext.dump(result.answer if is_text else result.output)
            return replace(result, output=self._adapter.validate_json(output))
        except pydantic.ValidationError as error:
            return replace(result, state="failed", output=None, error=f"The answer does not fit its type: {error}")
