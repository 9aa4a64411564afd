import asyncio

from hermes_agent.decision.runs.store.leases import Leases
from hermes_tools import tool
from tests.support.scripted_model import call
from tests.support.stores import lapse_leases


async def test_a_process_that_has_stalled_does_not_take_a_run_over_from_itself(
    routing, project, model, either_store, monkeypatch
):
    claims, claim_due, has_begun, has_looked = [], Leases.claim_due, asyncio.Event(), asyncio.Event()

    async def after_a_stall(leases, *arguments, **options):
        if is_stalled := has_begun.is_set() and not has_looked.is_set():
            await lapse_leases(leases._database)
        claims.extend(claimed := await claim_due(leases, *arguments, **options))
        if is_stalled:
            has_looked.set()
        return claimed

    @tool(effect="read")
    async def look():
        has_begun.set()
        await has_looked.wait()

    monkeypatch.setattr(Leases, "claim_due", after_a_stall)
    project.use_model(model)
    model.script(call("look"), "Done.")
    run = await routing.caller(await routing.start_all(look)).run("Go.")
    assert (run.state, claims) == ("succeeded", [])
