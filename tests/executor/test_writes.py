"""A write is sent once, and after that only asked about."""

import asyncio

import grpc
import pytest

from hermes_agent.config import Config
from hermes_agent.executor import Executor
from hermes_agent.executor.ledger import Sent
from hermes_agent.mesh.proto.internal.v1.executor_pb2 import NEXT_SETTLE, NEXT_TRY_AGAIN
from hermes_agent.store import StoreError
from hermes_agent.store.ids import new_id
from hermes_tools import tool
from hermes_wire import outcomes, tracing
from hermes_wire.proto.v1 import tool_pb2
from tests.hermes_tools import calls
from tests.support.ports import free_address
from tests.support.routing import ANY_PORT, ForeignServer

pytestmark = pytest.mark.usefixtures("either_store")

HOUR = 3600
UNKNOWN, NOT_RUN, ASK_AGAIN = ("outcome_unknown", 0), ("unavailable", NEXT_TRY_AGAIN), ("outcome_unknown", NEXT_SETTLE)


class Bank:
    """`pay` sets `entered`, and ends once `go` is set, as it is at first."""

    def __init__(self):
        self.payments, self.entered, self.go = 0, asyncio.Event(), asyncio.Event()
        self.go.set()

    async def pay(self):
        self.payments += 1
        self.entered.set()
        await self.go.wait()
        return "paid"

    async def record(self, seconds_left=HOUR, **changes):
        """An attempt whose executor died between the ledger and the tool."""
        to = {"server": "tools", "address": self.server.address, "process_id": self.server._service.process_id}
        attempt = new_id()
        assert await self.ledger.enter(attempt, Sent(**to | changes, seconds_left=seconds_left))
        return attempt

    async def settle(self, attempt):
        report = await self.router.settle(attempt)
        return outcomes.STATUS_NAMES[report.outcome.status], report.next

    async def deliver(self, attempt):
        """Straight to the tool server, as a message that was held up on its way."""
        async with calls.client(self.server.address) as stub:
            return await stub.Invoke(calls.request("pay", attempt=attempt))


@pytest.fixture
async def bank(either_store, routing):
    made = Bank()
    made.server = await routing.serve(tool(name="pay", description="", parameters={}, timeout=HOUR)(made.pay))
    made.router = await routing.start()
    made.ledger = routing.executor._ledger
    yield made
    made.go.set()


async def test_of_executors_given_one_attempt_only_one_sends_it_and_all_learn_its_outcome(bank, routing, monkeypatch):
    second = await routing.stack.enter_async_context(Executor(Config(routing.project.path), ANY_PORT))
    routers, attempt = [bank.router, await routing.start(executor=second.address)], new_id()
    attempts, arrivals = bank.server._service._attempts, []
    refusal = attempts.refusal
    monkeypatch.setattr(attempts, "refusal", lambda each: arrivals.append(each) or refusal(each))
    answers = await asyncio.gather(*(each.call("pay", attempt=attempt, settle=False) for each in routers * 3))
    assert sorted(answer.status for answer in answers) == ["ok", *["outcome_unknown"] * 5]
    assert [(await each.settle(attempt)).outcome.result_json for each in routers] == ['"paid"'] * 2
    assert (arrivals, bank.payments) == ([attempt], 1)


async def test_an_attempt_settled_before_it_reaches_the_ledger_never_runs(bank):
    attempt = new_id()
    assert await bank.settle(attempt) == NOT_RUN
    assert (await bank.router.call("pay", attempt=attempt)).try_again
    assert bank.payments == 0


async def test_an_attempt_settled_before_it_reaches_the_tool_never_runs(bank):
    attempt = await bank.record()
    assert await bank.settle(attempt) == NOT_RUN
    assert "Nothing ran" in (await bank.deliver(attempt)).error
    assert bank.payments == 0


async def test_an_attempt_that_the_ledger_forgot_is_unknown_and_does_not_run_again(bank):
    attempt = new_id()
    assert await bank.router.status("pay", attempt=attempt) == "ok"
    await bank.ledger.forget(-HOUR)
    answer = await bank.router.call("pay", attempt=attempt)
    assert (answer.status, answer.try_again, bank.payments) == ("outcome_unknown", False, 1)
    assert "older than the ledger remembers" in answer.error


@pytest.mark.parametrize(("delivery", "status"), [("1", "unavailable"), ("2", "outcome_unknown")])
async def test_another_process_cannot_say_of_a_proxys_retry_that_nothing_ran(bank, delivery, status):
    request = tool_pb2.InvokeRequest(tool="pay", arguments_json="{}", attempt=new_id(), process_id="its predecessor")
    async with calls.client(bank.server.address) as stub:
        outcome = await stub.Invoke(request, metadata=[("x-envoy-attempt-count", delivery)])
    assert (outcomes.STATUS_NAMES[outcome.status], bank.payments) == (status, 0)


async def test_a_write_tells_proxies_not_to_retry_it(bank, monkeypatch):
    headers = []
    monkeypatch.setattr(tracing, "from_metadata", lambda rpc: headers.extend(rpc.invocation_metadata()) or {})
    assert await bank.router.status("pay", attempt=new_id()) == "ok"
    assert ("x-envoy-max-retries", "0") in headers


async def test_another_process_at_the_address_cannot_say_that_it_did_not_run(bank):
    assert await bank.settle(await bank.record(process_id="its predecessor")) == UNKNOWN
    assert await bank.settle(await bank.record(process_id="")) == UNKNOWN


async def test_a_server_without_settle_leaves_it_unknown(bank, routing):
    async def hang_up(request, context):
        await context.abort(grpc.StatusCode.UNAVAILABLE, "")

    server = await routing.add(ForeignServer([tool_pb2.Tool(name="post")], hang_up))
    answer = await (await routing.start()).call("post")
    assert (answer.status, answer.try_again, len(server.requests)) == ("outcome_unknown", False, 1)
    assert "has no Settle" in answer.error


async def test_a_write_outlives_its_caller_and_is_asked_about_until_it_ends(bank, monkeypatch):
    monkeypatch.setattr("hermes_agent.executor.writes.WAIT_SECONDS", 0)
    bank.go.clear()
    calling = asyncio.create_task(bank.router.call("pay", attempt=(attempt := new_id())))
    await bank.entered.wait()
    calling.cancel()
    assert await bank.settle(attempt) == ASK_AGAIN
    bank.go.set()
    assert (await bank.settle(attempt), bank.payments) == (("ok", 0), 1)


async def test_past_its_deadline_a_write_is_still_asked_about_once(bank):
    bank.go.clear()
    delivering = asyncio.create_task(bank.deliver(attempt := await bank.record(-HOUR)))
    await bank.entered.wait()
    assert await bank.settle(attempt) == UNKNOWN
    bank.go.set()
    await delivering
    assert await bank.settle(attempt) == ("ok", 0)
    assert await bank.settle(await bank.record(-HOUR)) == NOT_RUN


async def test_a_server_that_is_away_is_waited_for_until_the_deadline(bank):
    attempts = [await bank.record(seconds, address=free_address()) for seconds in (HOUR, -HOUR)]
    assert await asyncio.gather(*map(bank.settle, attempts)) == [ASK_AGAIN, UNKNOWN]


async def test_a_socket_whose_folder_has_gone_is_not_waited_for(bank, tmp_path):
    assert await bank.settle(await bank.record(address=f"unix:{tmp_path}/gone/tools")) == UNKNOWN


async def test_without_its_ledger_the_executor_sends_nothing_and_settles_nothing(bank, routing, monkeypatch):
    async def fail(statements):
        raise StoreError("The store failed.")

    made = new_id()
    assert await bank.router.status("pay", attempt=made) == "ok"
    monkeypatch.setattr(routing.executor._store.database, "write", fail)
    assert (await bank.router.call("pay")).try_again
    assert (await bank.settle(made), bank.payments) == (ASK_AGAIN, 1)


async def test_a_caller_with_another_store_is_refused_and_seals_nothing(bank):
    own, bank.router.store_id = bank.router.store_id, "another"
    answer = await bank.router.call("pay", attempt=(attempt := new_id()))
    assert (answer.status, answer.try_again, bank.payments) == ("unavailable", False, 0)
    assert "Give both the same `store`" in answer.error
    assert await bank.settle(attempt) == UNKNOWN
    bank.router.store_id = own
    assert await bank.router.status("pay", attempt=attempt) == "ok"
