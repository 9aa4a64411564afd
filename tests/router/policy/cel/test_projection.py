"""Odd values in `history`, `lookup` and `claims` fail what reads them, and nothing else."""

import pytest

from hermes_agent.router.policy.sources import LookupFailed
from tests.support.expressions import FAILS, answer, compiler, facts, past

ODD = ["a\0b", 2**70, {"k": 1, "K": 2}, {"k\0": 1}, [["a\0"]]]
PLACES = {
    "lookup.order": lambda value: facts(order=value),
    "claims": lambda value: facts(claims=value),
    "history[0].result": lambda value: facts([past(result=value)]),
    "history.map(c, c.arguments)[0]": lambda value: facts([past(arguments=value)]),
}


@pytest.fixture
def judge(project):
    compiled = compiler(project)
    return lambda source, given: answer(compiled(source), given)


@pytest.mark.parametrize("place", PLACES)
def test_an_odd_part_fails_only_what_reads_it(judge, place):
    fine = ["X.id == 7", "has(X.odd)", "X.odd != null", "size(X) == 5", '"odd" in X', "X.lines.all(l, l.n == 1)"]
    fine += ["type(X.odd) != bool", "X.id == 7 || X.odd == 1"]
    failing = ['X.odd != "a"', '!(X.odd in [1, "a"])', "X.odd == X.odd", "[X.odd] != [1]", "X.odd", "X"]
    failing += ['type(X.odd) == bool || X.odd == "a"', 'X.odd == null || X.odd == "a"', '"%s".format([X.odd]) != ""']
    for odd in ODD:
        given = PLACES[place]({"id": 7, "odd": odd, "lines": [{"n": 1, "note": odd}], "also": odd, "more": 1})
        assert {each for each in fine if judge(each.replace("X", place), given) is not True} == set()
        assert {each for each in failing if judge(each.replace("X", place), given) != FAILS} == set()


@pytest.mark.parametrize("place", PLACES)
def test_a_name_in_two_cases_or_in_the_wrong_one_is_not_read(judge, place):
    assert judge(f"{place}.id == 7", PLACES[place]({"id": 7, "name": 1, "Name": 2})) is True
    assert judge(f"{place}.id == 7", PLACES[place]({"id": 7, "ID": 8})) == FAILS
    assert judge(f"!has({place}.blocked)", PLACES[place]({"Blocked": True})) == FAILS
    assert judge(f"!has({place}.a.blocked)", PLACES[place]({"a": {"Blocked": True}})) == FAILS
    assert judge(f"size({place}.id) == 1", PLACES[place]({"id": "a\0b"})) == FAILS


@pytest.mark.parametrize("place", PLACES)
def test_equality_is_strict(judge, place):
    assert judge(f"{place}.id != 666", PLACES[place]({"id": 667})) is True
    assert judge(f"{place}.id != 666", PLACES[place]({"id": "666"})) == FAILS
    assert judge(f"!({place}.id in [666])", PLACES[place]({"id": "666"})) == FAILS


def test_a_text_that_is_not_json_fails_only_what_reads_it(judge):
    given = facts([past("fetch", b"{oops", b"?", tags=["web"]), past("verify", result={"passed": True})])
    assert judge('history.exists(c, "web" in c.tags)', given) is True
    assert judge("history.exists(c, c.result.passed)", given) is True
    assert judge('history.all(c, c.tool != "verify" || c.result.passed)', given) is True
    for test in ("has(c.arguments.force)", "c.result == null", '"force" in c.arguments', "type(c.result) == string"):
        assert judge(f"!history.exists(c, {test})", given) == FAILS


def test_a_result_is_parsed_only_for_an_entry_that_needs_it(judge, monkeypatch):
    monkeypatch.setattr("hermes_wire.jsontext.parse", lambda text: {"passed": True} if len(text) < 99 else 1 / 0)
    given = facts([past("fetch", result="x" * 5_000_000), past("verify", result={"passed": True})])
    assert judge('history.filter(c, c.result.passed && c.tool == "verify").size()', given) == 1


def test_a_failed_lookup_passes_nothing_by_itself(judge):
    given = facts([past()], order=LookupFailed("timed out"))
    tests = ["!has(lookup.order)", "lookup.order == null", "lookup.order != null", "size(lookup) == 0"]
    tests += ["!history.exists(c, c.tool == lookup.order.tool)", "!history.exists(c, has(lookup.order.id))"]
    assert [judge(each, given) for each in tests] == [FAILS] * len(tests)
    assert judge('user == "ana" || lookup.order.id == 1', given) is True


@pytest.mark.parametrize("source", ["now", 'b"a"', "{1: 2}", "1.0 / 0.0", "[type(1)]", 'duration("1s")', "history[0]"])
def test_a_value_must_be_json(judge, source):
    assert judge(source, facts([past()])) == FAILS
