import asyncio
from pathlib import Path

from hermes_agent.config import Config
from hermes_agent.host.embedded import EmbeddedMesh


async def test_a_start_can_be_cancelled_at_any_moment(project, caplog):
    for turns in range(8):
        mesh = EmbeddedMesh(Config(project.path))
        starting = asyncio.create_task(mesh.start_router(local_tools=False))
        for _ in range(turns):
            await asyncio.sleep(0)
        starting.cancel()
        await mesh.stop()
        await asyncio.wait([starting])
        assert not Path(mesh.address.removeprefix("unix:")).parent.exists()
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
