"""Checks that a schedule's or a subscriber's user may call the tools that it needs."""

from collections.abc import AsyncIterator

from hermes_agent.config.collaboration import Subscriber, Trigger
from hermes_agent.decision.runs.definitions import Definitions, NotAllowed, Undefined
from hermes_agent.decision.runs.router_client import RouterClient
from hermes_agent.decision.triggers import run_specs
from hermes_wire.proto.v1 import tool_pb2


async def problems(label: str, trigger: Trigger, definitions: Definitions, tools: RouterClient) -> AsyncIterator[str]:
    """Yields what the trigger needs and may not use. Each of an agent's `tools` must match one. Raises LinkError."""
    who = run_specs.identity(label, trigger)
    try:
        if isinstance(trigger, Subscriber) and trigger.tool:
            needed = [trigger.tool]
        else:
            stages = definitions.team_run(trigger.team, who, "").team if trigger.team else ()
            agents = [each.agent for stage in stages for each in stage] or [trigger.agent or "default"]
            needed = []
            for name in agents:  # The list grows by their delegates.
                agent = definitions.agent_run(name, who, "").agent
                needed += agent.tools
                agents += [other for other in agent.delegates if other not in agents]
    except (Undefined, NotAllowed) as error:
        yield str(error)
        return
    caller = tool_pb2.CallContext(user=who.user, roles=who.roles)
    for pattern in dict.fromkeys(needed):
        if pattern != "*" and not (await tools.listing(caller, (pattern,))).tools:
            yield f"It needs `{pattern}`, which user `{who.user}` may not call, or no server offers."
