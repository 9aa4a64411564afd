"""An import of an MCP server."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from hermes_agent.config import values
from hermes_agent.config.section import Section

_COMMAND = values.check(
    lambda words: words and words[0] and "\0" not in "".join(words),
    "must list a program and its arguments, such as [some-server, ./data]",
)
_VARIABLES = values.check(
    lambda variables: all(re.fullmatch(r"[^=\0]+", name) and "\0" not in value for name, value in variables.items()),
    "must map the names of variables, without `=`, to text",
)


class Mcp(Section):
    command: Annotated[tuple[str, ...], _COMMAND] = ()
    env: Annotated[dict[str, str], _VARIABLES] = Field(default={}, repr=False)
    url: Annotated[str, values.url("https://wiki.corp.example/mcp")] = ""
    headers: values.Headers = Field(default={}, repr=False)
    trust_hints: bool = False

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        if self.env if self.url else self.headers:
            raise ValueError("takes `env` only with `command`, and `headers` only with `url`")
        return self
