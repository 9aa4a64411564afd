from dataclasses import replace

from hermes_agent.config import Config
from hermes_agent.router.catalog.snapshots import FORMATS, TOUCH_SECONDS, Snapshot, Snapshots
from hermes_agent.router.catalog.tools import compile_tools
from hermes_agent.store import open_store
from hermes_wire.proto.v1.tool_pb2 import EFFECT_WRITE, Tool


async def test_a_snapshot_that_another_router_deleted_is_stored_again_at_the_next_touch(project, either_store):
    tools, _ = compile_tools([Tool(name="pay", effect=EFFECT_WRITE, parameters_json="{}")])
    snapshot = Snapshot(tools, ("127.0.0.1:1",), 0)
    async with open_store(Config(project.path), {"catalog": FORMATS}) as store:
        ours, theirs = Snapshots(store.database), Snapshots(store.database)
        await ours.save({"bank": snapshot}, ())
        await theirs.save({}, ["bank"])
        await ours.save({"bank": replace(snapshot, seen=TOUCH_SECONDS - 1)}, ())
        assert await theirs.load(lambda *_: True) == {}
        for touches in (1, 2):
            await ours.save({"bank": replace(snapshot, seen=touches * TOUCH_SECONDS)}, ())
            assert replace((await theirs.load(lambda *_: True))["bank"], seen=0) == snapshot
