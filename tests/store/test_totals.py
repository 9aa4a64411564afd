import asyncio
import random
import time
from datetime import datetime
from decimal import Decimal

import pytest

from hermes_agent.store.amounts import Charge, Usage, Window
from hermes_agent.store.ids import new_id
from hermes_agent.store.totals import DAY, Totals
from tests.support.stores import execute, opened

EVER, HOUR = Window(), Window(seconds=3600)


@pytest.fixture
async def database(project, either_store):
    async with opened(project) as store:
        yield store.database


@pytest.fixture
def totals(database):
    return Totals(database)


def charge(amount, most=None, window=EVER, counter="a"):
    return Charge(counter, Decimal(amount), window, most and Decimal(most))


async def used(totals, window=EVER, counter="a"):
    return (await totals.usage(charge(0, None, window, counter))).used


async def let_pass(database, seconds):
    await execute(database, "UPDATE total_charges SET time = time - ?, exact_until = exact_until - ?", *[seconds] * 2)


async def test_sums_keep_every_digit(totals):
    large, tiny = "9" * 30, "0." + "0" * 29 + "1"
    steps = [(large, True), (tiny, True), (tiny, False), ("0", True)]
    assert [await totals.take(new_id(), [charge(n, large + tiny[1:])]) for n, _ in steps] == [ok for _, ok in steps]
    assert await used(totals) == Decimal(large + tiny[1:])


async def test_of_many_processes_only_as_many_as_fit_are_charged_and_to_all_counts_or_none(project, totals):
    async with opened(project) as second:
        both = [charge("0.1", "0.7", counter="b"), charge("1")]
        takers = [totals, Totals(second.database)] * 10
        assert sum(await asyncio.gather(*(each.take(new_id(), both) for each in takers))) == 7
    assert (await used(totals), await used(totals, counter="b")) == (7, Decimal("0.7"))


async def test_any_window_agrees_with_a_plain_sum_as_charges_come_and_go(totals, database):
    chance, held, clock = random.Random(1), {}, 0
    for _ in range(40):
        if held and chance.random() < 0.3:
            held.pop(attempt := chance.choice(list(held)))
            for _ in range(2):
                await totals.give_back(attempt, [charge(0)])
        else:
            held[attempt := new_id()] = clock, Decimal(chance.randrange(1000)) / 100
            assert await totals.take(attempt, [charge(held[attempt][1])])
        await let_pass(database, 1000)
        clock += 1000
        seconds = chance.randrange(20) * 1000 + 500
        assert await used(totals, Window(seconds)) == sum(n for at, n in held.values() if clock - at < seconds)
        assert await used(totals) == sum(n for _, n in held.values())


async def test_a_moving_window_says_when_enough_has_lapsed(totals, database):
    for _ in range(3):
        assert await totals.take(new_id(), [charge(3, 10, HOUR)])
        await let_pass(database, 1000)
    waits = [(await totals.usage(charge(amount, 10, HOUR))).room_in for amount in (1, 4, 5, 10, 11)]
    assert [wait and round(wait / 200) * 200 for wait in waits] == [None, 600, 1600, 2600, None]
    assert not await totals.take(new_id(), [charge(4, 10, HOUR)])
    await let_pass(database, 700)
    assert await totals.take(new_id(), [charge(4, 10, HOUR)])


async def test_a_period_counts_its_charges_though_the_databases_clock_is_behind(totals):
    assert await totals.take(new_id(), [charge(1, 1, Window(since=time.time() - DAY))])
    tomorrow = Window(since=time.time() + 100)
    assert [await totals.take(new_id(), [charge(1, 1, tomorrow)]) for _ in range(2)] == [True, False]


async def test_a_calls_next_attempt_takes_over_its_charge(totals):
    first, second = new_id(), new_id()
    assert await totals.take(first, [charge(5, 5)], "call")
    assert await totals.usage(charge(5, 5), "call") == Usage(Decimal(0))
    assert await totals.take(second, [charge(4, 5)], "call")
    await totals.give_back(first, [charge(5)])
    assert await used(totals) == 4


async def test_old_charges_are_merged_by_day_but_for_those_that_may_be_given_back(totals, database, monkeypatch):
    monkeypatch.setattr("hermes_agent.store.totals.MERGE_AT_ONCE", 4)
    attempts = [new_id() for _ in range(10)]
    for attempt in attempts:
        assert await totals.take(attempt, [charge(1), charge(1, None, Window(100 * DAY), "long")])
    await execute(database, "UPDATE total_charges SET time = ?", time.time())
    await let_pass(database, 40 * DAY)
    assert await totals.take(new_id(), [charge(100)])
    await totals.merge_old(0, f"SELECT '{attempts[3]}'")
    rows = await database.read("SELECT counter, count(*) FROM total_charges GROUP BY counter")
    assert dict(rows) == {"a": 3, "long": 10}
    await totals.give_back(attempts[3], [])
    assert [await used(totals, Window(days * DAY)) for days in (0, 39, 41)] == [109, 100, 109]


@pytest.mark.parametrize(
    ("zone", "now", "over", "since", "hours"),
    [
        ("Europe/Berlin", "2026-03-29T23:30+02:00", "day", "2026-03-29T00:00+01:00", 23),
        ("Europe/Berlin", "2026-10-25T00:00+02:00", "day", "2026-10-25T00:00+02:00", 25),
        ("America/Havana", "2026-03-08T12:00-04:00", "day", "2026-03-08T01:00-04:00", 23),
        ("America/Havana", "2026-11-01T00:30-05:00", "day", "2026-11-01T00:00-04:00", 25),
        ("Asia/Tokyo", "2026-11-30T16:00+00:00", "month", "2026-12-01T00:00+09:00", 31 * 24),
        ("UTC", "2028-02-29T23:59+00:00", "month", "2028-02-01T00:00+00:00", 29 * 24),
    ],
)
def test_a_period_follows_the_zones_clock(zone, now, over, since, hours):
    start = datetime.fromisoformat(since).timestamp()
    assert Window.at(datetime.fromisoformat(now).timestamp(), over, zone) == Window(0, start, start + hours * 3600)
