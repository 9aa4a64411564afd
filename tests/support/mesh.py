"""An embedded mesh and a tool server in the test's own event loop, which start in a fraction of a process's time.

async with mesh(project, [get_weather]) as running:
    run = await running.client.run("Is it raining?")
"""

from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from hermes_agent.client import AsyncClient
from hermes_agent.config import Config
from hermes_agent.host.embedded import EmbeddedMesh
from hermes_agent.mesh.links import Link
from hermes_agent.mesh.proto.v1.decision_pb2_grpc import DecisionServiceStub
from hermes_tools import ToolServer


@dataclass
class Mesh:
    """`stub` is the bare gRPC API. `services.stop()` ends the three services early, and leaves the tool server up."""

    client: AsyncClient
    stub: DecisionServiceStub
    services: EmbeddedMesh


@asynccontextmanager
async def mesh(project, tools=(), *, router=True):
    """Reads the project's config.yaml as it stands. Without `router`, the decision service runs alone."""
    services = EmbeddedMesh(Config(project.path))
    async with AsyncExitStack() as stack:
        stack.push_async_callback(services.stop)
        if tools:
            await stack.enter_async_context(ToolServer(tools, services.tools_address))
            stack.push_async_callback(services.stop)  # before the tool server, so that calls under way can end
        if router:
            await services.start_router(local_tools=bool(tools))
        await services.start_decision()
        client = await stack.enter_async_context(AsyncClient(services.address))
        link = Link(services.address, "the decision service")
        stack.push_async_callback(link.close)
        yield Mesh(client, DecisionServiceStub(link.channel), services)
