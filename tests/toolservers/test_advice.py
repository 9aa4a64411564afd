import pytest

from hermes_agent.toolservers.advice import MAX_WARNINGS, warnings


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("Gets the order.", "gets an order", True),
        ("查询订单的状态。", "查询订单状态", True),
        ("Lists all open orders in one shop today", "Lists all open orders in one shop today, quickly", True),
        ("Gets an order by id.", "Gets a customer by id.", False),
        ("Converts miles to kilometres.", "Converts kilometres to miles.", False),
    ],
)
def test_tools_that_are_described_alike(first, second, alike):
    assert bool(warnings([("a", first, {}), ("b", second, {})])) is alike


def test_a_parameter_needs_a_description_unless_its_values_speak():
    properties = {"city": {"type": "string"}, "unit": {"enum": ["C"]}, "day": {"description": "ISO"}, "any": True}
    assert warnings([("weather", "Forecast.", {"properties": properties})]) == [
        "`weather` does not describe `city`, `any`."
    ]


def test_a_long_list_is_cut():
    found = warnings((f"tool{number}", "", {}) for number in range(100))
    assert (len(found), found[-1]) == (MAX_WARNINGS, "There are 81 more.")
