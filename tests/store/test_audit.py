import json
import random

import pytest

from hermes_agent.store.audit import query, records
from hermes_agent.store.audit.records import Record
from hermes_agent.store.audit.redaction import ARGUMENT_BYTES, Redaction
from tests.support.stores import opened


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ({"card": {"number": "S", "name": "n"}, "number": 1}, {"card": {"name": "n"}, "number": 1}),
        ({"CARD": [{"Number": "S"}, [{"number": {"a": "S"}}]]}, {"CARD": [{}, [{}]]}),
        ({"card.number": "S", "card.number.last": "S", "card.name": "n"}, {"card.name": "n"}),
        ({"card": '{"number": "S"}'}, {}),
        ({"card": ["S"]}, {}),
        ({"card": None, "other": {"card": {"number": 1}}}, {"card": None, "other": {"card": {"number": 1}}}),
    ],
)
def test_a_path_is_followed_through_lists_and_in_any_case(given, left):
    assert json.loads(Redaction(["card.number"]).apply(json.dumps(given)).text) == left


@pytest.mark.parametrize(
    "text",
    [
        '{"card": {"number": "S"',
        '"{\\"card\\": {\\"number\\": \\"S\\"}}"',
        '{"card": {"number": "S"}, "card": {}}',
        '{"arguments": {"card": {"number": "S"}}}',
        '{"arguments": "{\\"card\\": {\\"number\\": \\"S\\"}}"}',
        '{"card": {"number": "S"}, "n": 1e999}',
    ],
)
def test_invalid_arguments_let_no_redacted_value_through(text):
    kept, other = (Redaction(["card.number"]).apply(each, is_valid=False) for each in (text, text.replace("S", "T")))
    assert kept == other
    assert "S" not in kept.text


def test_long_arguments_are_cut():
    kept = Redaction([]).apply(json.dumps({"text": "é" * ARGUMENT_BYTES}, ensure_ascii=False))
    assert (kept.omitted, len(kept.text.encode()) <= ARGUMENT_BYTES) == ("truncated", True)


async def test_a_late_batch_replaces_neither_a_later_attempt_nor_one_that_was_sent(project, either_store):
    first = Record("call", 1, "ana", "pay", "approval_required", "approval_required", approval_rule="ask")
    sent = Record("call", 2, "ana", "pay", "allowed", "pending", attempt="a")
    async with opened(project) as store:
        await store.database.write([*records.adding([first]), records.entering(sent), *records.adding([first])])
        await store.database.write(records.adding([sent._replace(status="unavailable", attempt="")]))
        assert await query.find(store.database, query.Query(), 9) == [sent._replace(approval_rule="ask")]


async def test_any_filters_find_what_a_plain_search_does(project, either_store, monkeypatch):
    monkeypatch.setattr(query, "SAMPLE", 5)
    pick, runs = random.Random(22).choice, ["a" * 26, "b" * 26]
    users, rules, statuses = ["ana", "ANA", "Straße", "bo"], ["default_policy", "r", "s"], ["ok", "error", "denied"]
    stored = [
        Record(
            f"{pick(runs)}.{n}.0", n, pick(users), pick(["pay", "Look"]), pick(["allowed", "lookup"]), pick(statuses)
        )
        ._replace(rule=pick(rules), actor=pick(["", "bo"]), approval_rule=pick(["", "", "r"]))
        ._replace(warnings=pick([(), (), ["s"], ["r", "s"]]))
        for n in range(300, 0, -1)
    ]

    def matches(record, q):
        is_own = q.viewer in (record.user, record.actor if q.or_acted else "") and record.outcome != "lookup"
        return (
            (q.viewer is None or is_own)
            and q.user.casefold() in ("", record.user.casefold())
            and q.tool in ("", record.tool.lower())
            and q.status in ("", record.status)
            and q.rule in ("", record.rule, record.approval_rule, *record.warnings)
            and q.run_id in ("", record.run_id)
            and q.since_ns <= record.time_ns < q.before_ns
        )

    async with opened(project) as store:
        await store.database.write(records.adding(stored))
        for _ in range(100):
            q = query.Query(
                viewer=pick([None, None, "ana", "bo"]),
                or_acted=pick([True, False]),
                user=pick(["", "", "Ana", "STRASSE"]),
                tool=pick(["", "", "look"]),
                status=pick(["", "", *statuses]),
                rule=pick(["", "", *rules]),
                run_id=pick(["", "", "", *runs]),
                since_ns=pick([0, 100]),
                before_ns=pick([query.END_OF_TIME, 200]),
            )
            assert await query.find(store.database, q, 20) == [each for each in stored if matches(each, q)][:20], q
