"""One trial: start the cluster, keep runs going under the faults, let them come to rest, and judge."""

import asyncio
import contextlib
import json
import time
from collections import Counter
from dataclasses import asdict, dataclass
from decimal import Decimal

from hermes_agent.client import AsyncClient, HermesError
from tests.chaos import faults, judge
from tests.chaos.cluster import START_SECONDS, Cluster
from tests.chaos.command import listed, verdict
from tests.chaos.workload import Workload, decide, insist
from tests.support.scripted_model import ScriptedModel
from tests.support.waiting import eventually_async

RUNS_AT_ONCE = 12
REST_SECONDS = 60
TIPS_PER_FAULT = Decimal("0.15")  # The total is then reached about halfway.

ERRORS = "crashes, and errors that a client should never see"


@dataclass
class Result:
    """`violations` has the cases of each kind, and `endings` counts runs by their state and error."""

    violations: dict[str, list[str]]
    faults: Counter
    faults_in_writes: int
    acknowledged: int
    endings: Counter
    effects: int
    tips: Decimal
    most_tips: Decimal
    figures: Counter

    @property
    def passed(self):
        """A trial in which no write went through, or none met the total, has shown nothing."""
        return not any(self.violations.values()) and min(self.figures["calls ok"], self.figures["calls denied"]) > 0

    def __str__(self):
        count = self.figures
        statuses = {name.removeprefix("calls "): n for name, n in count.items() if name.startswith("calls ")}
        lines = [
            f"faults: {self.faults.total()} ({listed(self.faults)})",
            f"  while a tool was at work on a write: {self.faults_in_writes}",
            f"runs acknowledged: {self.acknowledged}; stored: {self.endings.total()} ({listed(self.endings)})",
            f"effects in the tools' record: {self.effects}",
            f"tips in it: {self.tips}, under a total of {self.most_tips}",
            f"calls: {sum(statuses.values())} ({listed(statuses)})",
            f"  outcome_unknown that did happen: {count['unknown and happened']}",
            f"takeovers: {count['takeovers']}",
            f"writes settled after one: {count['settled after a takeover']}, "
            f"of them ok: {count['settled ok after a takeover']}",
            f"writes settled as not run: {count['settled as not run']}",
            f"new attempts: {count['new attempts']}",
            f"approvals: {count['approvals']}",
            "",
        ]
        return "\n".join([*lines, *verdict(self.violations, passed=self.passed)])


async def run(folder, seed, count, *, resend=False):
    """The folder is left with the evidence: faults.json, steps.json, effects.jsonl and logs/."""
    planned, workload = faults.plan(seed, count), Workload()
    with contextlib.closing(ScriptedModel()) as model:
        model.always(decide)
        async with Cluster(folder, model, resend=resend, most_tips=count * TIPS_PER_FAULT) as cluster:
            struck, errors = await _under_load(cluster, workload, planned)
            logs, effects = cluster.logs(), cluster.effects()
            errors += cluster.crashes() + cluster.miscounts(effects)
            counted = cluster.counted_tips()
            await _resolve_tips(cluster, effects)
            of_total = judge.total_violations(cluster.most_tips, counted, cluster.counted_tips(), effects)
    (folder / "steps.json").write_text(json.dumps(logs))
    timed = [asdict(fault) | {"struck": at} for fault, at in zip(planned, struck, strict=True)]
    (folder / "faults.json").write_text(json.dumps(timed))
    errors += [log[-1]["error"] for log in logs.values() if log[-1].get("error", "").startswith("A fault in Hermes")]
    told = {
        run_id: (seen.state, [(call.status, call.result) for call in seen.calls])
        for run_id, seen in workload.told.items()
    }
    return Result(
        violations=judge.violations(workload.acknowledged, told, logs, effects) | of_total | {ERRORS: errors},
        faults=Counter(f"restart {each.target}" if each.kind == "restart" else each.kind for each in planned),
        faults_in_writes=sum(any(each["began"] <= at <= each["until"] for each in effects) for at in struck),
        acknowledged=len(workload.acknowledged),
        endings=Counter(f"{judge.ending(log)} {log[-1].get('error', '')[:70]}".strip() for log in logs.values()),
        effects=len(effects),
        tips=judge.tips(effects),
        most_tips=cluster.most_tips,
        figures=judge.figures(logs, effects),
    )


async def _under_load(cluster, workload, planned):
    """When each fault struck, and what clients died of."""
    async with contextlib.AsyncExitStack() as stack:
        addresses = [cluster.parts[f"client-{number}>decision"].address for number in (1, 2)]
        clients = [await stack.enter_async_context(AsyncClient(address)) for address in addresses]
        for client in clients:
            await eventually_async(lambda client=client: has_tools(client), "the tools", seconds=START_SECONDS)
        workers = [asyncio.create_task(workload.work(clients[number % 2])) for number in range(RUNS_AT_ONCE)]
        try:
            struck = await faults.inflict(planned, cluster)
            deadline = time.monotonic() + REST_SECONDS  # A busy machine may not have reached the total yet.
            while not workload.has_reached_the_total() and time.monotonic() < deadline:
                await asyncio.sleep(0.5)
            workload.stopping, deadline = True, time.monotonic() + REST_SECONDS
            await asyncio.wait(workers, timeout=REST_SECONDS)
            while cluster.unfinished() and time.monotonic() < deadline:
                await asyncio.sleep(0.5)
        finally:
            for worker in workers:
                worker.cancel()
            ends = await asyncio.gather(*workers, return_exceptions=True)
    return struck, [f"client: {end!r} {getattr(end, 'code', '')}" for end in ends if isinstance(end, Exception)]


async def _resolve_tips(cluster, effects):
    """Resolves each tip's unknown outcome, as a person who reads the tools' record would."""
    paid = {effect["intent"] for effect in effects}
    async with AsyncClient(cluster.parts["client-1>decision"].address) as client:
        for outcome in await insist(client.list_outcomes):
            if outcome.tool == "tip":
                resolution = "happened" if outcome.arguments["intent"] in paid else "not-happened"
                await insist(client.resolve_outcome, outcome.outcome_id, resolution)


async def has_tools(client):
    with contextlib.suppress(HermesError):
        return await client.list_tools()
