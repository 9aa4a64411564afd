import json
import random

import pytest

from hermes_agent.decision.loop import previews
from hermes_wire import jsontext


def any_text(chance):
    return chance.choice(["a b", "订单", '"\\', "\x01\n", "🙂"]) * chance.choice([0, 1, 20, 700])


def any_value(chance, room):
    """Of about `room` values."""
    width = min(room, chance.choice([0, 1, 3, 70]))
    match chance.randrange(5) if room > 1 else 0:
        case 0:
            return chance.choice([any_text(chance), 10**40, -0.5, None, True])
        case 1 | 2:
            return [any_value(chance, (room - 1) // width) for _ in range(width)]
    return {f"{any_text(chance)[:300]}{n}": any_value(chance, (room - 1) // width) for n in range(width)}


@pytest.mark.parametrize(("whole", "most"), [(previews.LEAST_WHOLE_BYTES, 600), (previews.WHOLE_BYTES, 1638)])
def test_any_preview_is_small_and_valid_json(whole, most):
    for seed in range(150):
        shown = previews.preview(jsontext.dump(any_value(random.Random(seed), 150)), whole)
        json.loads(shown)
        assert len(shown.encode()) <= most, seed


def test_it_keeps_keys_counts_and_first_rows():
    rows = [{"id": n} for n in range(500)]
    result = {"rows": rows, "by_id": {f"k{n}": n for n in range(500)}, "page": "x" * 9000, "next": None}
    assert json.loads(previews.preview(json.dumps(result), previews.WHOLE_BYTES)) == {
        "rows": [*rows[:3], "… (500 items in all)"],
        "by_id": {"k0": 0, "k1": 1, "k2": 2, "…": "500 keys in all"},
        "page": "x" * 1200 + "… (9000 characters in all)",
        "next": None,
    }


def test_a_small_window_shows_less_whole():
    assert [previews.whole_bytes(window) for window in (None, 128_000, 4000, 512)] == [8192, 8192, 2000, 1024]
