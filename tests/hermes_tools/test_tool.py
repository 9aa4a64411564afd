import math

import pytest

from hermes_tools import tool
from hermes_wire.proto.v1 import tool_pb2
from tests.hermes_tools.calls import failure, invoke, result, schema


def test_a_bare_tool_is_a_write_named_after_its_function():
    @tool
    def send():
        """Send it.

        Only when asked.

        Returns:
            Nothing.
        """

    spec = send.spec
    assert (spec.name, spec.description) == ("send", "Send it.\n\nOnly when asked.")
    assert (spec.effect, spec.tags, spec.HasField("timeout")) == (tool_pb2.EFFECT_WRITE, [], False)


def test_options_win_over_the_function():
    @tool(name="crm/find.v2", description="Find.", effect="idempotent", tags=("crm", "query"), timeout=1.5)
    def find():
        """Not this."""

    spec = find.spec
    assert (spec.name, spec.description, spec.tags) == ("crm/find.v2", "Find.", ["crm", "query"])
    assert (spec.effect, spec.timeout.ToMilliseconds()) == (tool_pb2.EFFECT_IDEMPOTENT, 1500)


@pytest.mark.parametrize(
    "section", ["Args:\n    city: A name.", ":param city: A name.", "Parameters\n----------\ncity : str\n    A name."]
)
def test_google_sphinx_and_numpy_docstrings_are_read(section):
    def locate(city: str): ...

    locate.__doc__ = f"Locate.\n\n{section}"
    made = tool(locate)
    assert (made.spec.description, schema(made)["properties"]["city"]["description"]) == ("Locate.", "A name.")


async def test_a_tool_stays_callable_without_its_cleaner():
    @tool
    def double(n: int):
        """Twice."""
        return n * 2

    @tool
    async def halve(n: int):
        return n / 2

    double.cleaner(str)
    assert (double(2), await halve(n=2), double.__name__, double.__doc__) == (4, 1, "double", "Twice.")


async def test_an_explicit_schema_is_offered_as_written_and_arguments_arrive_as_json():
    written = {"type": "object", "properties": {"n": {"type": "integer", "title": "N"}}, "x-own": 1}
    echo = tool(name="math.echo", parameters=written)(lambda **arguments: arguments)
    sent = {"n": 2**64, "odd name": [1.0, None]}
    assert schema(echo) == written
    assert result(await invoke(echo, sent)) == sent
    assert failure(await invoke(echo, "[1]"))[0] == "invalid_arguments"


def test_an_empty_schema_is_an_object():
    assert schema(tool(lambda: 1, name="one", parameters={})) == {"type": "object", "properties": {}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"town": {"type": "string"}}}, '{"type": "object", "properties": {"town": {"type"'),
        ({"parameters": {"type": "array"}}, "must be an object schema"),
        ({"parameters": "{}"}, "as a dict"),
        ({"effect": "query"}, "one of read, idempotent, write"),
        ({"tags": "query"}, r"such as \['query'\]"),
        ({"tags": [1]}, "tags must be strings"),
        ({"tag": ["query"]}, "no option `tag`"),
        ({"name": "two words"}, "1 to 128"),
        ({"name": "n" * 129}, "1 to 128"),
        ({"timeout": "30s"}, "a number of seconds"),
        *(({"timeout": seconds}, "at most 24 hours") for seconds in (0, -1, 86_401, math.inf, math.nan)),
    ],
)
def test_a_wrong_option_is_refused_with_the_name_of_the_tool(options, message):
    with pytest.raises((TypeError, ValueError), match=f"^tool '.*{message}"):
        tool(lambda: 1, **{"name": "one"} | options)


def test_a_name_or_a_view_given_without_its_keyword_is_refused():
    with pytest.raises(TypeError, match="name='one'"):
        tool("one")
    with pytest.raises(TypeError, match="view='finance'"):
        tool(lambda: 1, name="one").cleaner("finance")


async def test_a_view_picks_its_cleaner_and_falls_back_on_the_plain_one():
    order = tool(lambda: {"id": 1, "cost": 5}, name="order")

    @order.cleaner(view="finance")
    async def cost(raw):
        return raw["cost"]

    assert result(await invoke(order)) == {"id": 1, "cost": 5}
    order.cleaner(lambda raw: raw["id"])
    assert [result(await invoke(order, view=view)) for view in ("", "finance", "other")] == [1, 5, 1]


async def test_methods_serve_their_own_instance_as_tools_and_as_cleaners():
    class Shop:
        def __init__(self, price, currency):
            self.price, self.currency = price, currency

        @tool
        def quote(self, count: int):
            return self.price * count

        @quote.cleaner
        def with_currency(self, raw):
            return f"{raw} {self.currency}"

    Shop.quote.cleaner(view="text")(str)
    paris, tokyo = Shop(2, "EUR").quote, Shop(300, "JPY").quote
    assert list(schema(paris)["properties"]) == ["count"]
    assert [result(await invoke(quote, {"count": 2})) for quote in (paris, tokyo)] == ["4 EUR", "600 JPY"]
    assert result(await invoke(paris, {"count": 2}, view="text")) == "4"
