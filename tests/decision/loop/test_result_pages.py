import functools
import json
import tracemalloc

import pytest

from hermes_agent.decision.loop import result_pages
from hermes_wire import jsontext

FACTS = [f"HK{n:04}x" for n in range(60)]
RESULTS = {
    "rows": [{"id": fact, "address": "1 Harbour Road " * 10} for fact in FACTS],
    "a long page": " ".join(f"Some words of no weight go here. {fact}" * 5 for fact in FACTS),
    "nested": {"data": {"a b": [{"node": {"items": [{"sku": fact, "note": "n" * 300}]}} for fact in FACTS]}},
    "chinese": {"正文": "".join(f"这是一段很长的说明文字，没有空格。订单{fact}" * 3 for fact in FACTS)},
    "uneven": "a" * 30_000 + "".join("订\x01" * 40 + fact for fact in FACTS),
    "long keys": {"k" * 300 + fact: 1 for fact in FACTS},
    "keys that grow when escaped": {'"' * 185 + fact: "v" * 250 for fact in FACTS[:20]} | {"all": FACTS},
    "deep": functools.reduce(lambda inner, _: [inner], range(60), [fact * 30 for fact in FACTS]),
}


def read(result, search="", page=1, whole=8192):
    text = result_pages.read(jsontext.dump(result), search, page, whole)
    assert len(text.encode()) <= whole
    return json.loads(text)


@pytest.mark.parametrize("whole", [1024, 8192])
@pytest.mark.parametrize("kind", RESULTS)
class TestEveryFactIsReached:
    def test_by_search(self, kind, whole):
        for fact in FACTS:
            assert fact in str(read(RESULTS[kind], fact.lower(), whole=whole)["parts"])

    def test_by_paging(self, kind, whole):
        pages = range(1, read(RESULTS[kind], whole=whole)["pages"] + 1)
        parts = [part for page in pages for part in read(RESULTS[kind], "", page, whole)["parts"].values()]
        text = "".join(map(str, parts))
        assert [fact for fact in FACTS if fact not in text] == []
        assert text == RESULTS[kind] or not isinstance(RESULTS[kind], str)


@pytest.mark.parametrize("search", ["HK0007x", '"id": "HK0007x"', "id=HK0007x", "$[7]"])
def test_a_row_is_found_whole_under_its_path(search):
    assert read(RESULTS["rows"], search) == {"matches": 1, "page": 1, "pages": 1, "parts": {"$[7]": RESULTS["rows"][7]}}


def test_the_rest_of_a_row_that_is_too_large_for_one_part_is_found_by_its_path():
    rows = [{"id": fact, "a": "a" * 1500, "b": "b" * 1500} for fact in FACTS]
    assert list(read(rows, "HK0007x")["parts"]) == ["$[7].id"]
    assert list(read(rows, "$[7]")["parts"]) == ["$[7].id", "$[7].a", "$[7].b"]


def test_no_match_and_a_page_past_the_end_are_empty():
    assert read(RESULTS["rows"], "absent") == {"matches": 0, "page": 1, "pages": 1, "parts": {}}
    assert read(RESULTS["rows"], page=99) == {"page": 99, "pages": 2, "parts": {}}


@pytest.mark.parametrize("search", ["", "0"])
def test_only_the_wanted_page_is_held_in_memory(search):
    result = jsontext.dump([0] * 30_000)
    tracemalloc.start()
    try:
        page = result_pages.read(result, search, 2, 8192)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert json.loads(page)["parts"]
    assert peak < 50 * len(result)
