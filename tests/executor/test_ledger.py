import asyncio
import time
from dataclasses import replace

import pytest

from hermes_agent.executor.ledger import Forgotten, Ledger, Sealed, Sent
from hermes_agent.store.ids import new_id
from tests.support.stores import opened

HOUR = 3600
SENT = Sent("tools", "127.0.0.1:1", "first", HOUR)


@pytest.fixture
async def ledger(project, either_store):
    async with opened(project) as store:
        yield Ledger(store.database)


@pytest.fixture
async def other(project, ledger):
    """The same ledger, as a second executor sees it."""
    async with opened(project) as store:
        yield Ledger(store.database)


def made(hours_ago):
    return f"{int((time.time() - hours_ago * HOUR) * 1e6):014x}{'0' * 12}"


async def test_one_insert_wins_and_the_ledger_names_its_process(ledger, other):
    attempt = new_id()
    entries = [each.enter(attempt, replace(SENT, process_id=str(n))) for n, each in enumerate([ledger, other] * 5)]
    (winner,) = [n for n, won in enumerate(await asyncio.gather(*entries)) if won]
    found = await other.look_up_or_seal(attempt)
    assert replace(found, seconds_left=HOUR) == replace(SENT, process_id=str(winner))
    assert 0 < found.seconds_left <= HOUR + 1


async def test_asking_about_an_absent_attempt_seals_it_for_good(ledger, other):
    attempt = new_id()
    assert isinstance(await ledger.look_up_or_seal(attempt), Sealed)
    assert not await other.enter(attempt, SENT)
    assert isinstance(await other.look_up_or_seal(attempt), Sealed)


async def test_an_insert_and_a_seal_that_race_agree(ledger, other):
    async def race(attempt):
        return await asyncio.gather(ledger.enter(attempt, SENT), other.look_up_or_seal(attempt))

    results = await asyncio.gather(*(race(new_id()) for _ in range(40)))
    assert {(won, type(found)) for won, found in results} <= {(True, Sent), (False, Sealed)}


async def test_what_is_absent_at_or_below_the_floor_never_runs_and_is_never_called_not_run(ledger, monkeypatch):
    monkeypatch.setattr("hermes_agent.executor.ledger.FORGET_AT_ONCE", 2)
    sent, sealed, never_seen, recent = [made(9), made(8), made(5)], made(7), made(6), new_id()
    for attempt in (*sent, recent):
        assert await ledger.enter(attempt, SENT)
    await ledger.look_up_or_seal(sealed)
    await ledger.forget(HOUR)
    for attempt in (*sent, sealed, never_seen):
        assert not await ledger.enter(attempt, SENT)
        for _ in range(2):  # the first leaves a row
            assert isinstance(await ledger.look_up_or_seal(attempt), Forgotten)
    assert isinstance(await ledger.look_up_or_seal(recent), Sent)
    assert await ledger.enter(made(4), SENT)


async def test_the_floor_never_falls(ledger):
    await ledger.enter(highest := made(5), SENT)
    await ledger.forget(HOUR)
    await ledger.look_up_or_seal(made(9))
    await ledger.forget(HOUR)
    assert not await ledger.enter(highest, SENT)


async def test_an_attempt_that_was_sent_cannot_win_again_while_it_is_being_forgotten(ledger, other):
    for hours in range(20, 5, -1):
        attempt = made(hours)
        assert await ledger.enter(attempt, SENT)
        _, won, found = await asyncio.gather(
            other.forget(HOUR), ledger.enter(attempt, SENT), ledger.look_up_or_seal(attempt)
        )
        assert not won and not isinstance(found, Sealed)
