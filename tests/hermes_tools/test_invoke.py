import array
import asyncio
import enum
import math
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, SecretStr

from hermes_tools import OutcomeUnknown, ToolContext, ToolError, tool
from hermes_tools._invoke import THREADS_PER_TOOL, Invoker
from hermes_wire import limits
from tests.hermes_tools.calls import CONTEXT, failure, invoke, result
from tests.support.waiting import WAIT_SECONDS, eventually_async

DOUBT = "The write may or may not have happened. Check before repeating it."


@dataclass
class Line:
    price: Decimal


class Invoice(BaseModel):
    due: date
    lines: list[Line]
    key: SecretStr


def returning(value, effect="read"):
    return tool(lambda: value, name="give", effect=effect)


def raising(error, effect="write", *, sync=True):
    def fail():
        raise error

    async def fail_later():
        fail()

    return tool(fail if sync else fail_later, effect=effect)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, None),
        ("北京", "北京"),
        (2**80, 2**80),
        (date(2031, 2, 3), "2031-02-03"),
        (datetime(2031, 2, 3, 4, tzinfo=UTC), "2031-02-03T04:00:00Z"),
        (timedelta(days=1), "P1D"),
        (Decimal("1.10"), "1.10"),
        (enum.Enum("Colour", {"RED": "red"}).RED, "red"),
        (PurePosixPath("a/b"), "a/b"),
        ([math.nan, math.inf], [None, None]),
        ({date(2031, 2, 3): (1, {2})}, {"2031-02-03": [1, [2]]}),
        ([{"a": 1}.keys(), {"a": 1}.values(), range(2)], [["a"], [1], [0, 1]]),
        (array.array("i", [1, 2]), [1, 2]),
        (
            Invoice(due=date(2031, 2, 3), lines=[Line(Decimal("2.50"))], key="private"),
            {"due": "2031-02-03", "lines": [{"price": "2.50"}], "key": "**********"},
        ),
    ],
)
async def test_a_result_becomes_json(value, expected):
    assert result(await invoke(returning(value))) == expected


async def test_a_cursor_is_read_on_the_thread_that_made_it():
    @tool
    def rows():
        database = sqlite3.connect(":memory:")
        database.row_factory = sqlite3.Row
        return database.execute("select 1 as id")

    assert result(await invoke(rows)) == [{"id": 1}]


async def test_the_body_of_a_generator_runs():
    @tool
    def counted():
        with closing(sqlite3.connect(":memory:")) as database:
            yield from database.execute("select 1")

    @tool
    async def awaited():
        await asyncio.sleep(0)
        yield [1]

    assert result(await invoke(counted)) == result(await invoke(awaited)) == [[1]]


async def test_only_a_sync_tool_leaves_the_event_loop():
    @tool
    async def here():
        return threading.get_ident()

    assert result(await invoke(here)) == threading.get_ident()
    assert result(await invoke(tool(lambda: threading.get_ident(), name="there"))) != threading.get_ident()


async def test_a_tool_with_all_its_threads_busy_starves_no_other():
    gate, entered = threading.Event(), []
    slow = Invoker(tool(lambda: entered.append(1) or gate.wait(WAIT_SECONDS), name="slow"))
    calls = asyncio.gather(*(slow.invoke("{}", CONTEXT, "") for _ in range(THREADS_PER_TOOL + 1)))
    await eventually_async(lambda: len(entered) == THREADS_PER_TOOL)
    assert result(await invoke(returning(1))) == 1
    assert len(entered) == THREADS_PER_TOOL
    gate.set()
    assert [result(outcome) for outcome in await calls] == [True] * (THREADS_PER_TOOL + 1)


async def test_a_write_that_gets_its_thread_after_the_deadline_does_not_start():
    ran = []
    late = ToolContext(deadline=datetime.now(UTC) - timedelta(seconds=1))
    _, error = failure(await invoke(tool(lambda: ran.append(1), name="pay"), context=late))
    assert error.endswith("Nothing ran.")
    assert not ran


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ToolError("No such city."), ("error", "No such city.")),
        (ToolError(), ("error", "The tool declined.")),
        (KeyError("city"), ("error", "KeyError: 'city'")),
        (
            OSError("GET https://example.test/a?key=abc failed"),
            ("error", "OSError: GET https://example.test/a?*** failed"),
        ),
        (ToolError("Half a character: \ud800"), ("error", "Half a character: ?")),
        (SystemExit(3), ("error", "SystemExit: 3")),
        (asyncio.CancelledError(), ("error", "CancelledError")),
        (Unprintable(), ("error", "Unprintable")),
        (ExceptionGroup("tasks", [KeyError(1), OSError("full")]), ("error", "KeyError: 1; OSError: full")),
        (OutcomeUnknown("No reply."), ("outcome_unknown", f"OutcomeUnknown: No reply. {DOUBT}")),
        (ExceptionGroup("tasks", [OutcomeUnknown()]), ("outcome_unknown", f"OutcomeUnknown. {DOUBT}")),
    ],
)
async def test_an_exception_becomes_an_outcome(error, expected, sync):
    assert failure(await invoke(raising(error, sync=sync))) == expected


@pytest.mark.parametrize("effect", ["read", "idempotent"])
async def test_only_a_write_can_be_in_doubt(effect):
    assert failure(await invoke(raising(OutcomeUnknown(), effect)))[0] == "error"


@pytest.mark.parametrize(
    ("link", "behind", "effect", "expected"),
    [
        ("__cause__", TimeoutError(), "write", ("outcome_unknown", False)),
        ("__cause__", TimeoutError(), "idempotent", ("error", False)),
        ("__cause__", TimeoutError(), "read", ("error", True)),
        ("__cause__", ConnectionRefusedError(), "write", ("error", True)),
        ("__context__", TimeoutError(), "write", ("error", True)),
    ],
)
async def test_a_tool_error_declines_unless_its_stated_cause_leaves_doubt(link, behind, effect, expected):
    setattr(error := ToolError("The bank refused."), link, behind)
    outcome = await invoke(raising(error, effect, sync=False))
    assert (failure(outcome)[0], outcome.declined) == expected


async def test_a_long_error_is_cut():
    _, error = failure(await invoke(raising(ToolError("x" * 10_000))))
    assert error == "x" * (limits.ERROR_CHARACTERS - 1) + "…"


async def test_a_validator_refuses_arguments_without_giving_away_a_secret(monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "swordfish")

    def known(_):
        raise ValueError("swordfish may not see it")

    @tool
    def find(account: Annotated[str, AfterValidator(known)]): ...

    outcome = await invoke(find, {"account": "a"})
    assert failure(outcome) == ("invalid_arguments", "`account`: Value error, *** may not see it")


async def test_cancelling_a_call_cancels_an_async_tool():
    entered = asyncio.Event()

    @tool
    async def forever():
        entered.set()
        await asyncio.Future()

    call = asyncio.create_task(invoke(forever))
    await entered.wait()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call


async def test_a_result_may_be_as_large_as_the_limit():
    assert len((await invoke(returning("x" * (limits.JSON_BYTES - 2)))).result_json) == limits.JSON_BYTES


def too_large(effect):
    return returning("é" * (limits.JSON_BYTES // 2), effect)


def formless(effect):
    return returning(object(), effect)


def badly_cleaned(effect):
    made = returning("private", effect)
    made.cleaner(int)
    return made


@pytest.mark.parametrize(
    ("make", "cause"),
    [(too_large, "over the limit of 16 MiB"), (formless, "no JSON form"), (badly_cleaned, "cleaner raised ValueError")],
)
async def test_a_result_that_cannot_be_delivered_fails_a_read_but_not_an_effect(make, cause):
    status, error = failure(await invoke(make("read")))
    notes = [result(await invoke(make(effect)))["note"] for effect in ("write", "idempotent")]
    assert status == "error"
    for text in (error, *notes):
        assert cause in text
        assert "private" not in text


async def test_an_unexpected_exception_is_logged_with_its_place_and_a_tool_error_is_not(caplog):
    await invoke(raising(ToolError("No.")))
    await invoke(raising(KeyError(1)))
    (message,) = caplog.messages
    assert message.startswith(f"tool fail raised KeyError at {__file__}:")
