import base64
import hashlib
import uuid

import pytest

from hermes_agent.decision.loop import estimates, truncation
from hermes_wire import jsontext

NOISE = [hashlib.sha256(bytes([number])).digest() for number in range(40)]
TEXTS = {
    "English": "Please check whether the delivery for our Lisbon office has left the warehouse. If it has not, ask the "
    "supplier for a new date, and tell the facilities team that the desks will arrive later than we had planned.",
    "Chinese": "明天上午九点，请先查询上海的天气。如果下雨，就提醒我带伞，并把下午的客户会议改到线上。"
    "上个季度华东地区的销售额增长了百分之十二，但是退货率也有所上升。",
    "code": "def total(orders: list[Order], *, vat: float = 0.2) -> Decimal:\n    amount = Decimal(0)\n"
    "    for order in orders:\n        if order.status != 'cancelled':\n"
    "            amount += order.price * order.quantity\n    return round(amount * (1 + vat), 2)\n",
    "rows": jsontext.dump(
        [{"id": 70000 + n, "date": f"2026-03-{n + 1:02}", "total": n * 7919 / 100, "paid": True} for n in range(28)]
    ),
    "decimals": jsontext.dump([n * 7919 % 200000 / 100 for n in range(200)]),
    "single digits": jsontext.dump([n * 7 % 10 for n in range(200)]),
    "UUIDs": jsontext.dump([str(uuid.UUID(bytes=each[:16])) for each in NOISE]),
    "base64": base64.b64encode(b"".join(NOISE)).decode(),
    "padded columns": "\n".join(f"{name:40}running" for name in ("router", "executor", "decision") * 9),
}
# By the tokenizer of granite-4.0-350m: benchmarks.tokens.tokenizer()(text)
COUNTS = {
    "English": 43,
    "Chinese": 83,
    "code": 65,
    "rows": 689,
    "decimals": 900,
    "single digits": 401,
    "UUIDs": 958,
    "base64": 1230,
    "padded columns": 107,
}


@pytest.mark.parametrize("kind", TEXTS)
def test_the_estimate_errs_high_by_little(kind):
    assert 1 <= estimates.tokens(TEXTS[kind].encode()) / COUNTS[kind] <= 1.35


@pytest.mark.parametrize("kind", TEXTS)
def test_a_whole_prompt_is_far_from_looking_cut(kind):
    assert COUNTS[kind] / estimates.tokens(jsontext.dump(TEXTS[kind]).encode()) > 1.05 * truncation.LEAST_SHARE


@pytest.mark.parametrize("kind", TEXTS)
def test_clipped_text_fits(kind):
    shown = estimates.clipped(TEXTS[kind], 20).removesuffix("…")
    assert TEXTS[kind].startswith(shown)
    assert 10 <= estimates.tokens(shown.encode()) <= 20
