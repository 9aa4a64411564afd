"""Every key of config.yaml, with its type and its default."""

import difflib
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic_core import PydanticCustomError

from hermes_agent.config import values

Name = Annotated[str, Field(min_length=1, max_length=256)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                close = difflib.get_close_matches(key, known, n=1)
                hint = f"Did you mean `{close[0]}`?" if close else f"The keys here are {', '.join(known)}."
                raise PydanticCustomError("unknown_key", "is not a known key. {hint}", {"key": key, "hint": hint})
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_nothing(cls, value: Any) -> Any:
        """`allow_users:` with nothing after it must not read as "anyone"."""
        if value is None:
            raise ValueError("has no value. Give it one, or remove the key")
        return value


class ModelSettings(Section):
    base_url: values.ModelUrl
    name: Name
    api_key: values.Credential = Field("", repr=False)
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    stall_timeout: values.Timeout = 120


class AgentSettings(Section):
    model: Name = "default"
    instructions: str = ""
    description: str = ""
    tools: tuple[values.ToolPattern, ...] = ("*",)
    max_steps: Annotated[int, Field(ge=0, le=10_000)] = 8
    timeout: values.Timeout = 300
    parallel_calls: Literal["safe", "all", "none"] = "safe"
    view: str = ""


class RateLimit(Section):
    rate: values.Rate
    per: Literal["tool", "user", "run"] = "tool"
    wait: Annotated[values.Duration, Field(le=3600)] = 0


class Constraint(Section):
    hosts: tuple[Name, ...] | None = None
    under: tuple[Annotated[str, Field(min_length=1)], ...] | None = None
    sql: Literal["read_only"] | None = None
    sql_functions: tuple[Name, ...] = ()
    one_of: tuple[values.Choice, ...] | None = None
    pattern: str | None = None
    optional: bool = False

    @model_validator(mode="after")
    def _constrains(self) -> Self:
        if not self.model_fields_set - {"optional", "sql_functions"}:
            raise ValueError("needs one of hosts, under, sql, one_of and pattern")
        if self.sql_functions and not self.sql:
            raise ValueError("has `sql_functions` without `sql: read_only`")
        return self


class Rule(Section):
    tools: Annotated[tuple[values.ToolPattern, ...], Field(min_length=1)]
    excepted: tuple[values.ToolPattern, ...] = Field((), alias="except")
    allow_users: tuple[Name, ...] | None = None
    rate_limit: RateLimit | None = None
    arguments: dict[Name, Constraint] = {}
    when: Annotated[str, Field(min_length=1, max_length=10_000)] | None = None
    check_formats: bool = False

    @property
    def grants(self) -> bool:
        """Other rules only restrict, so that a rate limit on "*" opens nothing."""
        return self.allow_users is not None or self.model_fields_set <= {"tools", "excepted"}


class Services(Section):
    decision: values.Address = "127.0.0.1:7101"
    router: values.Address = "127.0.0.1:7102"
    executor: values.Address = "127.0.0.1:7103"


class Discovery(Section):
    consul: values.ConsulUrl | None = None
    static: tuple[values.Address, ...] = ()


class Settings(Section):
    models: dict[Name, ModelSettings] = {}
    timezone: values.Timezone | None = None
    agents: dict[Name, AgentSettings] = {}
    default_policy: Literal["allow", "deny"] = "allow"
    tool_policies: tuple[Rule, ...] = ()
    rate_limit_store: values.RedisUrl | None = None
    services: Services = Field(default_factory=Services)
    discovery: Discovery = Field(default_factory=Discovery)
