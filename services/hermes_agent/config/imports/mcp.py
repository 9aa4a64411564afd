"""An import of an MCP server."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from hermes_agent.config import values
from hermes_agent.config.section import Section
from hermes_wire.redact import header_secrets


def _command(words: tuple[str, ...]) -> tuple[str, ...]:
    if not words or not words[0] or "\0" in "".join(words):
        raise ValueError("must list a program and its arguments, such as [some-server, ./data]")
    return words


def _variables(variables: dict[str, str]) -> dict[str, str]:
    if any(not re.fullmatch(r"[^=\0]+", name) or "\0" in value for name, value in variables.items()):
        raise ValueError("must map the names of variables, without `=`, to text")
    return variables


Url = Annotated[str, AfterValidator(values.url_with("http", "https", example="https://wiki.corp.example/mcp"))]


class Mcp(Section):
    command: Annotated[tuple[str, ...], AfterValidator(_command)] = ()
    env: Annotated[dict[str, str], AfterValidator(_variables)] = Field(default={}, repr=False)
    url: Url = ""
    headers: values.Headers = Field(default={}, repr=False)
    trust_hints: bool = False

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        if self.env if self.url else self.headers:
            raise ValueError("takes `env` only with `command`, and `headers` only with `url`")
        return self

    @property
    def secrets(self) -> list[str]:
        """What must not be repeated from a server's messages."""
        return [*self.env.values(), *header_secrets(self.headers)]
