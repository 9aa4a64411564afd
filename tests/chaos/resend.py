"""`hermes`, broken on purpose: its decision service sends a doubtful write again, where it should only ask."""

import sys

from hermes_agent.cli import main
from hermes_agent.decision.runs.router_client import RouterClient
from hermes_agent.mesh.proto.internal.v1.executor_pb2 import NEXT_SETTLE
from hermes_agent.store.ids import new_id


async def send_again(tools, call, response):
    """Under a new id, as any retry would be. The ledger would stop the old one."""
    call.store_id, call.start_within = tools._store_id, 60
    while True:
        call.attempt = new_id()
        response.CopyFrom(await tools._send(call))
        if response.next != NEXT_SETTLE:
            return
        await tools.back_off(1, "the mesh")


if __name__ == "__main__":
    assert hasattr(RouterClient, "_settle"), "There is nothing to patch."
    RouterClient._settle = send_again
    sys.exit(main())
