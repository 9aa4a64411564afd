"""The scripted model, and the clients that keep runs going."""

import asyncio
import itertools
import json
import random
from collections import defaultdict

from hermes_agent.client import HermesError
from tests.support.scripted_model import call

PAYMENTS_PER_RUN = 4
TIPS = (0.1, 0.2, 0.7)
MOST_TRIES = 3


def decide(request):
    """Makes a task's payments and its tip, one or two to a reply. It repeats one only if told that nothing ran."""
    (task,) = request.texts("user")
    made = [each["function"] for message in request.messages for each in message.get("tool_calls") or ()]
    statuses = defaultdict(list)
    for function, observation in zip(made, request.observations, strict=True):
        statuses[json.loads(function["arguments"])["intent"]].append(observation["status"])
    intents = [f"{task}/{number}" for number in range(PAYMENTS_PER_RUN)] + [f"{task}/tip"]
    due = [each for each in intents if set(statuses[each]) <= {"unavailable"} and len(statuses[each]) < MOST_TRIES]
    return [_write(intent) for intent in due[: 1 + len(made) % 2]] or "Done."


def _write(intent):
    if intent.endswith("/tip"):
        return call("tip", intent=intent, amount=random.Random(intent).choice(TIPS))
    return call("pay", intent=intent)


class Workload:
    """`acknowledged` has each task's run id, and `told` each run as its client saw it end."""

    def __init__(self):
        self.acknowledged, self.told = {}, {}
        self.stopping = False
        self._numbers = itertools.count(1)

    def has_reached_the_total(self):
        return any(each.status == "denied" for run in self.told.values() for each in run.calls)

    async def work(self, client):
        """One run after another. A write after an unknown outcome waits for approval, and is given it."""
        while not self.stopping:
            task = f"task-{next(self._numbers)}"
            run_id = self.acknowledged[task] = (await insist(client.start, task, request_key=task)).run_id
            while (run := await insist(client.wait, run_id)).state == "paused":
                for approval in run.approvals:
                    await insist(_approve, client, approval.approval_id)
            self.told[run_id] = run


async def _approve(client, approval_id):
    try:
        await client.approve(approval_id, wait=False)
    except HermesError as error:
        if error.code != "NOT_FOUND":  # else an earlier try got through
            raise


async def insist(request, *arguments, **options):
    """Any error but an absent service is a fault of the product, and ends this client."""
    while True:
        try:
            return await request(*arguments, **options)
        except HermesError as error:
            if error.code not in ("UNAVAILABLE", "CANCELLED"):
                raise
        await asyncio.sleep(0.2)
