"""An amount reaches its tool unchanged or is refused, by every way in. A float is rounded as floats are."""

import json
from decimal import Decimal

import pytest

from hermes_tools import tool
from tests.support.gateway import gateway
from tests.support.scripted_model import Call, Http, reply

LONG, RATE = "12345678901234567.89", "0.1234567890123456789"
REFUSED = "`amount` has more digits than"
JSON = {"Content-Type": "application/json"}


def arguments(amount):
    return f'{{"amount": {amount}, "rate": {RATE}}}'


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @tool
    async def pay(amount: Decimal, rate: float = 0) -> None:
        paid.append((amount, rate))

    return pay


async def post(door, path, text):
    async with door.http.post(path, data=text, headers=JSON) as response:
        assert response.status < 300, await response.text()
        return await response.json()


async def test_python_and_http(project, pay, paid):
    project.configure(tool_policies=[{"tools": ["pay"], "check_formats": True, "when": "arguments.amount > 0"}])
    async with gateway(project, [pay]) as door:
        client = door.mesh.client
        for given in (arguments(LONG), arguments("1.000000000000000001"), {"amount": Decimal(LONG)}, {"amount": LONG}):
            assert REFUSED in (await client.call_tool("pay", given)).error
        assert (
            REFUSED
            in (await post(door, "/v1/tools/call", f'{{"tool": "pay", "arguments": {arguments(LONG)}}}'))["error"]
        )
        await client.call_tool("pay", {"amount": Decimal("1234567890123.45")})
        await post(door, "/v1/tools/call", f'{{"tool": "pay", "arguments": {arguments("19.99")}}}')
    assert paid == [(Decimal("1234567890123.45"), 0), (Decimal("19.99"), float(RATE))]


def as_object(amount, streamed):
    """A reply from a server that sends a call's arguments as an object, where most send text."""
    calls = [{"index": 0, "id": "a", "function": {"name": "pay", "arguments": "HERE"}}]
    choice = {"delta" if streamed else "message": {"tool_calls": calls}, "finish_reason": "tool_calls"}
    body = json.dumps({"choices": [choice]}).replace('"HERE"', arguments(amount))
    if streamed:
        return Http(200, f"data: {body}\n\ndata: [DONE]\n\n", {"Content-Type": "text/event-stream"})
    return Http(200, body, JSON)


@pytest.mark.parametrize(
    "proposal",
    [lambda n: reply(Call("pay", arguments(n))), lambda n: as_object(n, True), lambda n: as_object(n, False)],
)
async def test_a_model(project, model, pay, paid, proposal):
    project.use_model(model)
    model.script(proposal(LONG), proposal("19.99"), "Paid.")
    async with gateway(project, [pay]) as door:
        run = await door.mesh.client.run("Pay.")
    assert REFUSED in run.calls[0].error
    assert paid == [(Decimal("19.99"), float(RATE))]


async def test_an_edited_approval(project, model, pay, paid):
    project.use_model(model)
    project.configure(tool_policies=[{"tools": ["pay"], "require_approval": True}])
    model.script(Call("pay", arguments("19.99")))
    async with gateway(project, [pay]) as door:
        [approval] = (await door.mesh.client.run("Pay.")).approvals
        assert approval.arguments == {"amount": 19.99, "rate": float(RATE)}
        edit = f'{{"arguments": {arguments(LONG)}}}'
        async with door.http.post(f"/v1/approvals/{approval.approval_id}/approve", data=edit, headers=JSON) as response:
            assert response.status == 400 and REFUSED in await response.text()
    assert paid == []


async def test_an_event_over_http(project, pay, paid):
    project.configure(subscribers={"payer": {"tool": "pay", "events": ["due"]}})
    async with gateway(project, [pay]) as door:
        for amount in (LONG, "19.99"):
            body = f'{{"event_type": "due", "payload": {arguments(amount)}, "ttl": 600{RATE}}}'
            message_id = (await post(door, "/v1/events", body))["message_id"]
            assert (REFUSED in str(await door.get(f"/v1/events/{message_id}?wait=true"))) == (amount == LONG)
    assert paid == [(Decimal("19.99"), float(RATE))]


def test_the_commands_and_an_event_that_an_agent_emits(project, model):
    project.add_tools("""
        from decimal import Decimal

        @tool
        def pay(amount: Decimal, rate: float = 0) -> str:
            return f"Paid {amount}."
    """)
    project.use_model(model)
    project.configure(
        agents={"clerk": {"output_schema": {"type": "object"}}},
        subscribers={
            "payer": {"tool": "pay", "events": ["due"]},
            "clerk": {"agent": "clerk", "events": ["billed"], "emits": ["due"]},
        },
    )
    project.write("calls.jsonl", f'{{"tool": "pay", "arguments": {arguments(LONG)}}}')
    model.script(arguments(LONG), "{}")
    for command in (
        ("tools", "call", "pay", arguments(LONG)),
        ("tools", "call", "--batch", "calls.jsonl"),
        ("events", "publish", "due", arguments(LONG), "--wait"),
        ("events", "publish", "billed", "{}", "--wait"),
        ("events", "publish", "billed", arguments(LONG), "--wait"),
    ):
        done = project.run(*command, code=None)
        assert REFUSED in done.stdout + done.stderr
    assert project.json("tools", "call", "pay", arguments("19.99"))["result"] == "Paid 19.99."
