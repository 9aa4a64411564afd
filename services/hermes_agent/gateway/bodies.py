"""JSON in and out. Integers keep every digit in both directions."""

import dataclasses
import json
from datetime import datetime
from typing import Annotated, Any

from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator

MOST_KEYS = 100

# A report on each of a million wrong items would hold up every other request for seconds.
Texts = Annotated[list[str], Field(fail_fast=True)]


class Body(BaseModel):
    """A misspelt key is refused: an approval that ignored `argumnets` would approve the call unedited."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _has_few_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and len(given) > MOST_KEYS:
            raise ValueError(f"it is over the limit of {MOST_KEYS} keys")
        return given


class Json(JSONResponse):
    """Of the client's dataclasses, as `--json` prints them."""

    def render(self, content: Any) -> bytes:
        return dump(content)


def dump(value: Any) -> bytes:
    """On one line. Half a surrogate pair becomes its JSON escape."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_fields)
    return text.encode(errors="backslashreplace")


def _fields(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
