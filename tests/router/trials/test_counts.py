from decimal import Decimal

import pytest

from hermes_agent.router.rate_limits.quota import Bucket
from hermes_agent.router.trials import counts
from hermes_agent.router.trials.counts import Counts, TooMuchToCount
from hermes_agent.store.amounts import Charge, Window


def test_an_amount_lapses_with_its_window():
    held, charge = Counts(), Charge("c", Decimal("0.1"), Window(seconds=10))
    for now in (0, 5):
        held.add([charge, charge], (), now)
    assert [held.usage(charge, now).used for now in (9, 10, 15)] == [Decimal("0.2"), Decimal("0.1"), 0]


def test_a_call_that_would_wait_takes_the_next_turn():
    held, bucket = Counts(), Bucket("c", 1, 10, "rule", "1 in 10 s", wait=15)
    for now in (0, 1):
        held.add((), [bucket], now)
    assert held.wait(bucket, 2) == 18


def test_lapsed_counts_make_room_and_too_many_others_are_refused(monkeypatch):
    monkeypatch.setattr(counts, "MAX_SIZE", 10)
    held = Counts()
    for now in range(100):
        held.add([Charge(str(now), Decimal(1), Window(seconds=1))], (), now)
    with pytest.raises(TooMuchToCount):
        for now in range(100, 200):
            held.add([Charge(str(now), Decimal(1), Window())], (), now)
