import enum
import functools
import math
import sqlite3
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Annotated, Literal, Optional
from uuid import UUID

import pytest
from pydantic import BaseModel, Field

from hermes_tools import ToolContext, tool
from hermes_wire.specs import compile_schema
from tests.hermes_tools.calls import failure, invoke, result, schema


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


@dataclass
class Stay:
    start: date
    nights: int = 1


class Guest(BaseModel):
    title: str
    stays: list[Stay] = []


class Tree(BaseModel):
    children: list["Tree"] = []


class Envelope(BaseModel):
    context: ToolContext


def taking(annotation, received):
    def take(value):
        received.append(value)

    take.__annotations__ = {"value": annotation}
    return tool(take)


def test_the_schema_comes_from_the_signature_and_the_docstring():
    @tool
    def forecast(city: str, day: date | None = None, unit: Literal["C", "F"] = "C"):
        """Forecast for one city.

        Args:
            city: For example 北京.
            day: Today if left out.
        """

    assert schema(forecast) == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "For example 北京."},
            "day": {
                "anyOf": [{"type": "string", "format": "date"}, {"type": "null"}],
                "default": None,
                "description": "Today if left out.",
            },
            "unit": {"type": "string", "enum": ["C", "F"], "default": "C"},
        },
        "required": ["city"],
        "additionalProperties": False,
    }
    assert list(schema(forecast)["properties"]) == ["city", "day", "unit"]


@pytest.mark.parametrize(
    ("annotation", "sent", "expected", "refused"),
    [
        (int, 2**63 + 1, 2**63 + 1, 1.5),
        (float, 2, 2.0, "two"),
        (bool, True, True, 7),
        (Optional[int], None, None, "x"),  # noqa: UP045
        (Literal["a", "b"], "b", "b", "c"),
        (Colour, "red", Colour.RED, "green"),
        (date, "2031-02-03", date(2031, 2, 3), []),
        (datetime, "2031-02-03T04:05:00Z", datetime(2031, 2, 3, 4, 5, tzinfo=UTC), []),
        (time, "04:05", time(4, 5), []),
        (UUID, str(UUID(int=1)), UUID(int=1), 1),
        (Annotated[Decimal, Field(le=100)], 19.99, Decimal("19.99"), 100.01),
        (list[Colour], ["blue"], [Colour.BLUE], ["green"]),
        (tuple[int, str], [1, "a"], (1, "a"), [1]),
        (set[int], [1, 2], {1, 2}, 1),
        (dict[str, date], {"a": "2031-02-03"}, {"a": date(2031, 2, 3)}, {"a": []}),
        (Stay, {"start": "2031-02-03"}, Stay(date(2031, 2, 3)), {"nights": 2}),
        (
            Guest,
            {"title": "Dr", "stays": [{"start": "2031-02-03"}]},
            Guest(title="Dr", stays=[Stay(date(2031, 2, 3))]),
            {},
        ),
        (Tree, {"children": [{}]}, Tree(children=[Tree()]), {"children": [1]}),
        ("list[Stay]", [{"start": "2031-02-03"}], [Stay(date(2031, 2, 3))], [1]),
    ],
)
async def test_the_schema_and_the_function_agree_on_a_type(annotation, sent, expected, refused):
    received = []
    take = taking(annotation, received)
    validator = compile_schema(take.spec.parameters_json)
    assert validator.is_valid({"value": sent})
    assert not validator.is_valid({"value": refused})

    result(await invoke(take, {"value": sent}))
    assert failure(await invoke(take, {"value": refused}))[0] == "invalid_arguments"
    assert received == [expected]
    assert type(received[0]) is type(expected)


def test_titles_are_left_out_but_a_field_called_title_stays():
    guest = schema(taking(Guest, []))["$defs"]["Guest"]
    assert "title" not in guest
    assert guest["properties"]["title"] == {"type": "string"}


@pytest.mark.parametrize("number", ["NaN", "Infinity", "1e999"])
async def test_a_float_is_finite(number):
    assert failure(await invoke(taking(float, []), f'{{"value": {number}}}'))[0] == "invalid_arguments"


async def test_a_parameter_may_have_any_name():
    @tool
    def odd(json: int, _id: int, model_config: int, p0, from_: Annotated[int, Field(alias="from")]):
        return [json, _id, model_config, p0, from_]

    sent = {"json": 1, "_id": 2, "model_config": 3, "p0": 4, "from": 5}
    assert schema(odd)["required"] == list(sent)
    assert result(await invoke(odd, sent)) == [1, 2, 3, 4, 5]


async def test_a_field_may_stand_as_the_default():
    @tool
    def page(size: int = Field(10, le=50, description="Rows.")):
        return size

    assert schema(page)["properties"]["size"] == dict(type="integer", maximum=50, default=10, description="Rows.")  # noqa: C408
    assert result(await invoke(page)) == 10


async def test_a_default_with_no_json_form_is_used_but_not_shown():
    unset = object()

    @tool
    def search(limit: float = math.inf, after=unset, fee: Decimal = Decimal("1.5")):
        return [limit == math.inf, after is unset]

    assert schema(search)["properties"] == {
        "limit": {"type": "number"},
        "after": {},
        "fee": {"type": "number", "format": "decimal", "default": 1.5},
    }
    assert result(await invoke(search)) == [True, True]


async def test_a_decimal_default_that_a_float_would_round_is_used_but_not_shown():
    @tool
    def pay(amount: Decimal = Decimal("12345678901234567.89")):
        return amount

    assert schema(pay)["properties"] == {"amount": {"type": "number", "format": "decimal"}}
    assert result(await invoke(pay)) == "12345678901234567.89"


async def test_other_arguments_are_refused_unless_the_function_takes_them():
    @tool
    def years(**days: date):
        return {name: day.year for name, day in days.items()}

    assert result(await invoke(years, {"born": "1815-12-10"})) == {"born": 1815}
    assert failure(await invoke(taking(int, []), {"value": 1, "other": 2})) == (
        "invalid_arguments",
        "`other`: Extra inputs are not permitted",
    )


@pytest.mark.parametrize(
    "annotation",
    [ToolContext, "ToolContext", ToolContext | None, Annotated[ToolContext, "x"], Annotated[ToolContext | None, "x"]],
)
async def test_the_context_is_known_by_its_type_and_hidden_from_the_model(annotation):
    received = []
    take = taking(annotation, received)
    assert schema(take)["properties"] == {}
    assert failure(await invoke(take, {"value": {"user": "root"}}))[0] == "invalid_arguments"
    result(await invoke(take))
    assert [context.user for context in received] == ["ada"]


async def test_the_context_is_not_known_by_its_name():
    @tool
    def explain(context: str, one: ToolContext, two: ToolContext):
        return [context, one.user, two.user]

    assert result(await invoke(explain, {"context": "text"})) == ["text", "ada", "ada"]


@pytest.mark.parametrize("options", [{}, {"parameters": {"type": "object"}}])
async def test_open_arguments_replace_neither_the_context_nor_what_a_partial_binds(options):
    def query(key: str, who: ToolContext, **rest):
        return [key, who.user, rest]

    bound = tool(functools.partial(query, key="sk-private"), name="query", **options)
    assert "sk-private" not in bound.spec.parameters_json + bound.location
    sent = {"key": "other", "who": {"user": "root"}, "q": 1}
    assert result(await invoke(bound, sent)) == ["sk-private", "ada", {"q": 1}]


async def test_an_object_or_a_wrapped_function_is_a_tool_too():
    class Year:
        async def __call__(self, day: "date"):
            return day.year

    @functools.cache
    def year(day: "date"):
        return day.year

    for function in (Year(), year):
        assert result(await invoke(tool(function, name="year"), {"day": "2031-02-03"})) == 2031


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (sqlite3.Connection, "has no JSON form .*Connection.*give `parameters=`"),
        ("Missing", "the type of `value` is not known"),
        (list[ToolContext], "a parameter of its own"),
        (Envelope, "a parameter of its own"),
        (Annotated[str, Field(pattern="(?=a)")], "look-around"),
    ],
)
def test_a_type_that_cannot_be_offered_is_refused(annotation, message):
    with pytest.raises((TypeError, ValueError), match=f"tool 'take': .*{message}"):
        taking(annotation, [])


@pytest.mark.parametrize("function", [lambda a, /: a, lambda *a: a])
def test_a_parameter_must_be_passable_by_name(function):
    with pytest.raises(TypeError, match="`a` cannot be passed by name"):
        tool(function, name="positional")


def test_the_return_type_need_not_be_importable():
    @tool
    def frame(rows: int) -> "pandas.DataFrame": ...  # noqa: F821

    assert schema(frame)["required"] == ["rows"]
