"""A function's parameters as a JSON Schema, and JSON arguments as that function's own types."""

import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """Facts about a call that the model cannot alter. A parameter of this type receives them.

    Attributes:
        user: On whose behalf the call is made.
        run_id: The run that makes the call; empty for a direct call.
        agent: That run's agent.
        call_key: The same for every try of this call. Pass it to systems that take an idempotency key.
        deadline: When the caller stops waiting.
        context: The JSON object that was given with the run.
    """

    user: str = ""
    run_id: str = ""
    agent: str = ""
    call_key: str = ""
    deadline: datetime | None = None
    context: Mapping[str, Any] = field(default_factory=dict)


class _PlainSchema(GenerateJsonSchema):
    """Leaves out titles, which cost tokens and tell a model nothing, and keeps the keys in the author's order."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def generate(self, schema: core_schema.CoreSchema, mode: JsonSchemaMode = "validation") -> JsonSchemaValue:
        made = super().generate(schema, mode)
        for part in (made, *made.get("$defs", {}).values()):
            part.pop("title", None)
        return made

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        # pydantic would also admit any numeric text, which passes no `maximum` and which policy cannot compare.
        bounds: dict[str, Any] = {k: float(v) for k, v in schema.items() if k in ("le", "lt", "ge", "gt")}  # type: ignore[arg-type]
        return self.float_schema(core_schema.float_schema(**bounds))


def context_parameter(function: Callable[..., Any]) -> str | None:
    """The name of the parameter that takes the ToolContext."""
    for parameter in _parameters(function):
        if ToolContext in (parameter.annotation, *typing.get_args(parameter.annotation)):
            return parameter.name
    return None


class TypedArguments:
    """The arguments of a function whose schema comes from its signature."""

    def __init__(self, function: Callable[..., Any], descriptions: Mapping[str, str], skip: str | None) -> None:
        parameters = [parameter for parameter in _parameters(function) if parameter.name != skip]
        for parameter in parameters:
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise TypeError(f"parameter `{parameter.name}` cannot be passed by name")
        named = [parameter for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]
        # Fields are numbered because a parameter may be called `json` or `_id`, which a pydantic field may not.
        self._names = {f"p{number}": parameter.name for number, parameter in enumerate(named)}
        fields: dict[str, Any] = {
            key: _field(parameter, descriptions.get(parameter.name))
            for key, parameter in zip(self._names, named, strict=True)
        }
        config = pydantic.ConfigDict(extra="forbid" if len(named) == len(parameters) else "allow")
        try:
            self._model = pydantic.create_model("Arguments", __config__=config, **fields)
            self.schema = self._model.model_json_schema(schema_generator=_PlainSchema)
        except pydantic.PydanticUserError as error:
            cause = error.message.split(". ")[0]
            raise TypeError(f"a parameter's type has no JSON form ({cause}); give `parameters=` instead") from None

    def parse(self, arguments_json: str) -> dict[str, Any]:
        """Keyword arguments for the function. Raises pydantic.ValidationError."""
        parsed = self._model.model_validate_json(arguments_json)
        return (parsed.model_extra or {}) | {name: getattr(parsed, key) for key, name in self._names.items()}


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters, with their annotations evaluated. The return type is left alone: it may not be importable."""
    scope = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})

    def evaluated(parameter: inspect.Parameter) -> inspect.Parameter:
        holder = type("Holder", (), {"__annotations__": {"it": parameter.annotation}})
        try:
            return parameter.replace(annotation=typing.get_type_hints(holder, scope, include_extras=True)["it"])
        except NameError as error:
            raise TypeError(f"the type of `{parameter.name}` is not known at the top of its file: {error}") from None

    return [evaluated(parameter) for parameter in inspect.signature(function).parameters.values()]


def _field(parameter: inspect.Parameter, description: str | None) -> tuple[Any, Any]:
    annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
    named = pydantic.Field(alias=parameter.name)
    if description:
        annotation = Annotated[annotation, pydantic.Field(description=description)]
    return Annotated[annotation, named], ... if parameter.default is parameter.empty else parameter.default
