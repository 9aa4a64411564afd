"""Random expressions over random histories, against the CEL library's own loops over the whole list."""

import copy
import json
import os
import random

import pytest

from hermes_agent.cel import equality, library
from hermes_agent.cel.json_values import is_plain
from hermes_agent.router.policy.cel import projection
from hermes_agent.router.policy.cel.history.entries import Entries
from hermes_agent.router.policy.cel.strictness import open_comparisons
from hermes_agent.router.policy.history import History
from tests.support.expressions import FAILS, NOW, TOOL, answer, compiler, facts, past

VALUES = [1, 1, 2, 2, 3, 1.0, "1", "a", "a", "b", True, None, [1], [2], ["1"], [1, "a"], {"k": 1}, {"k": "1"}, {"j": 2}]
ODD = ["a\0", 2**70, {"k": 1, "K": 1}]
TESTS = """
    C.tool == "get"; C.tool != "pay"; C.tool in ["get", "act"]; C.tool == tool; C.status == "ok"; "web" in C.tags;
    C.result.x; has(C.result.x); C.result != null; C.arguments.x > 1; type(C.arguments.x) == int; C.arguments.y == 1;
    size(C.arguments) > 1; C.arguments.x == arguments.x; arguments.y == C.arguments.y; C.result.x == arguments.x;
    C.arguments.x != arguments.x; C.result.y != arguments.y; C.arguments == arguments; C.arguments.x == arguments.x;
    [C.arguments.x, C.tool] == [arguments.x, "get"]; C.arguments.x < arguments.y; C.arguments.x in arguments.y;
    arguments.x == 1; arguments.y; now - C.time < duration("25s"); C.time + duration("12s") <= now; C.time == now;
    int(now) - int(C.time) > arguments.x; C.result.x.exists(i, i == arguments.x); size(history) > 3;
    history.exists(n, n.time > C.time && n.tool == C.tool); history.all(n, n.arguments.x != C.result.x)
"""
ITEMS = ["C.tool", "C.arguments.x", "C.result.y", "C.arguments", "[C.status, arguments.x]", "int(C.time)"]


def predicate(chance, depth=2):
    if not depth or chance.random() < 0.3:
        return chance.choice(TESTS.split(";")).strip()
    form = chance.choice(["{} && {}"] * 4 + ["{} || {}"] * 2 + ["!({})", "{} ? {} : false"])
    return f"({form.format(predicate(chance, depth - 1), predicate(chance, depth - 1))})"


def expression(chance):
    chain = "history" + "".join(f".filter(C, {predicate(chance, 1)})" for _ in range(chance.choice([0, 0, 0, 1, 2])))
    test, item = predicate(chance), chance.choice(ITEMS)
    chosen = chance.choice(
        [
            *(f"{chain}.{macro}(C, {test})" for macro in ("exists", "exists", "all", "all", "exists_one")),
            f"{chain}.filter(C, {test}).size()",
            f"{chain}.map(C, {predicate(chance, 1)}, {item})",
            f"{chain}.map(C, {item})[{chance.choice(['0', '2', 'size(history) - 1', 'arguments.x'])}]",
            f"{chain}.map(C, {item}).exists(v, dyn(v) == arguments.y)",
            f"arguments.x in dyn({chain}.map(C, {item}))",
            f"arguments.x in {chain}.map(C, C.arguments.x)",
            f"[1, 2].map(o, {chain}.exists(C, C.arguments.x == o && {test}))",
            f"{chain}.exists(C, {test}) || arguments.y",
        ]
    )
    return chosen.replace("C", "c")


def some_object(chance, values):
    return {name: chance.choice(values) for name in "xy" if chance.random() < 0.93}


def plainly(compiled, *, has_odd_values):
    """The answer without queries, and unless the library would misread the entries, without a projection."""
    equality.rewrite(tree := copy.deepcopy(compiled._tree), dict(open_comparisons(compiled._usage, TOOL)))
    paths = frozenset({(projection.WHOLE,)})
    if has_odd_values:
        paths = compiled._usage.paths("history")
        projection.guard_type_tests(tree)
    entries, program = Entries(projection.Projection(paths)), library.Program(tree, tree.expr)

    def run(given):
        history = [entries.read(call, entries.fields, {}) for call in given.history.calls]
        try:
            value = program.run(compiled._variables.of(given, {}) | {"history": history})
        except library.Failed:
            return FAILS
        return value if is_plain(value) else FAILS

    return run


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "4"))))
def test_queries_give_what_plain_loops_give(project, seed):
    chance, compile_source, answers = random.Random(seed), compiler(project), set()
    for _ in range(70):
        compiled, has_odd_values = compile_source(source := expression(chance)), chance.random() < 0.25
        plain = plainly(compiled, has_odd_values=has_odd_values)
        for values in (VALUES[:5], chance.sample(VALUES, 4), VALUES):
            history, stored = History(), values + ODD * has_odd_values
            for _ in range(7):
                given = facts(history, now=NOW + chance.choice([0, 10]), **some_object(chance, values))
                found = json.dumps(answer(compiled, given), sort_keys=True)
                assert found == json.dumps(plain(given), sort_keys=True), (source, given.arguments, history.calls)
                answers.add(found)
                history.calls += [
                    past(
                        chance.choice(["get", "get", "pay", "act"]),
                        some_object(chance, stored),
                        some_object(chance, stored),
                        status=chance.choice(["ok"] * 9 + ["denied"]),
                        tags=["web"] * chance.randrange(2),
                        ago=chance.randrange(0, 40, 5),
                    )
                    for _ in range(chance.randrange(3))
                ]
    assert answers >= {"true", "false", json.dumps(FAILS)}
