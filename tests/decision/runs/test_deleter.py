"""Deleting one run."""

import asyncio
from functools import partial

import pytest

from hermes_agent import HermesError
from hermes_agent.config import Config
from hermes_agent.decision.runs.store import RunStore, deletion
from hermes_tools import tool
from tests.support.credentials import entry, token_of
from tests.support.mesh import mesh
from tests.support.scripted_model import call
from tests.support.stores import execute, opened

pytestmark = pytest.mark.usefixtures("either_store")


async def refused(code, words, request):
    with pytest.raises(HermesError, match=words) as refusal:
        await request
    assert refusal.value.code == code


async def test_a_run_goes_with_its_children_and_its_key_starts_nothing(project, model, office):
    project.configure(agents={"default": {"delegates": ["helper"]}, "helper": {"description": "Helps."}})
    model.script(call("delegate", agent="helper", task="Send."), call("slow_send", text="hi"), "Sent.", "Done.")
    async with mesh(project, office.tools) as running:
        client = running.client
        run = await client.start("Go.", request_key="k")
        await office.entered.wait()
        await refused("ABORTED", "Cancel it, or wait", client.delete_run(run.run_id))
        office.go.set()
        await client.wait(run.run_id)
        [child] = [each for each in await client.list_runs() if each.parent_run_id]
        await refused("ABORTED", f"a part of run {run.run_id}", client.delete_run(child.run_id))
        assert await client.delete_run(run.run_id) == 2 and await client.list_runs() == []
        await refused("NOT_FOUND", "There is no run", client.delete_run(run.run_id))
        await refused("ALREADY_EXISTS", "not repeated", client.run("Go.", request_key="k"))
    async with opened(project) as store:
        assert not await store.database.read("SELECT 1 FROM steps") and office.sent == ["hi"]


async def test_its_user_their_backend_and_admin_may_delete_a_run(project, model, office):
    backend = entry("shop", act_as={"users": ["*"]})
    project.configure(auth={"tokens": [entry("ana"), entry("eve"), backend, entry("root", roles=["admin"])]})
    model.always("Done.")
    async with mesh(project) as running:
        as_ = {user: running.client.with_token(token_of(user)) for user in ("ana", "eve", "shop", "root")}
        for user in ("ana", "shop", "root"):
            run = await as_["shop"].run("Go.", user="ana")
            await refused("NOT_FOUND", "There is no run", as_["eve"].delete_run(run.run_id))
            assert await as_[user].delete_run(run.run_id) == 1


async def test_no_later_run_holds_a_copy_and_policy_still_sees_the_calls(project, model, office):
    @tool
    async def crash(text: str):
        raise RuntimeError

    project.use_model(model, context_window=4000, max_tokens=500)
    rule = {"tools": ["send"], "when": '!history.exists(c, c.tool == "crash")'}
    project.configure(agents={"default": {"max_steps": 30}}, tool_policies=[rule])
    sizes = iter(range(900, 912))

    def fill(request):
        if not request.tools:
            return "The user likes quince."
        return call("fill", size=size) if (size := next(sizes, None)) else "Done."

    async with mesh(project, [*office.tools, crash]) as running:
        client = running.client
        run = partial(client.run, session="s", memory_namespace="m")
        model.script(call("crash", text="quince"), "No quince.", "Hello.")
        first = await run("I like quince.")
        later = [await run("Hello.", session="another")]
        model.always(fill)
        later.append(await run("Fill."))

        async def logs():
            return "".join([line for each in later async for line in client.export_run(each.run_id)])

        before = await logs()
        assert all(copy in before for copy in ('"crash":["{', '"tasks":[["I like', '"notes":"The user'))
        await client.delete_run(first.run_id)
        assert "quince" not in await logs()
        assert (await client.get_run(later[1].run_id)).usage == later[1].usage
        asked, calls = len(model.requests), iter([call("send", text="hi")])
        model.always(lambda request: next(calls, "Done.") if request.tools else "Filled.")
        assert (await run("Send.")).calls[0].status == "denied"
        assert not any(b"quince" in request.raw for request in model.requests[asked:])


async def test_a_run_stays_while_a_later_one_of_its_session_is_at_work(project, model, office):
    model.script("Hello.", call("slow_look"), "Done.")
    async with mesh(project, office.tools) as running:
        first = await running.client.run("Hello.", session="s")
        second = await running.client.start("Look.", session="s")
        await office.entered.wait()
        await refused("ABORTED", f"{second.run_id} of the same session", running.client.delete_run(first.run_id))
        await running.client.pause(second.run_id)
        assert await running.client.delete_run(first.run_id) == 1


async def test_a_deletion_is_no_restore_but_a_run_that_is_lost_is(project, model, office):
    model.always("Done.")
    async with mesh(project) as running:
        deleted, lost = [await running.client.run("Go.") for _ in range(2)]
    async with opened(project) as store:
        settings, contain = Config(project.path).runs, partial(asyncio.sleep, 0)
        one, other = (RunStore(store.database, settings, contain, embedded=True).restore_detector for _ in range(2))
        for run in (deleted, lost):
            one.record_commit(run.run_id, run.seq)
        await deletion.delete(store.database, other, [deleted.run_id])
        for each in (one, other):
            await each.check()
        assert (one.restores, other.restores) == (0, 0)
        await execute(store.database, "DELETE FROM runs WHERE run_id = ?", lost.run_id)
        await one.check()
        assert one.restores == 1
