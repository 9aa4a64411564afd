"""The small real model on two-step tasks, through Hermes and through a bare loop on the openai client."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import openai

from benchmarks import report
from benchmarks.two_step_tasks import INSTRUCTIONS, TASKS, Office, Task
from examples.local_model import DESCRIPTION, Unavailable, serve, settings
from hermes_agent import Agent
from hermes_tools import Tool, ToolError

MAX_STEPS = 8  # an agent's default
# The argument of each write whose value has to be looked up.
LOOKED_UP = {
    "send_email": "address",
    "refund_order": "order_id",
    "assign_ticket": "username",
    "order_stock": "sku",
    "pay": "account",
}


def through_hermes(text: str, tools: Sequence[Tool], *, with_from: bool = False) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if with_from:
            read, write = tools
            rule = {"tools": [write.name], "arguments": {LOOKED_UP[write.name]: {"from": [f"tool:{read.name}"]}}}
            Path(folder, "config.yaml").write_text(json.dumps({"tool_policies": [rule]}))
        with Agent(instructions=INSTRUCTIONS, tools=tools, project=folder, max_steps=MAX_STEPS) as agent:
            run = agent.run(text)
    for call in run.calls:
        if call.status == "denied":
            print(f"  Denied: {call.tool} {call.arguments}", file=sys.stderr)
    if run.error:
        print(f"  The run ended with: {run.error}", file=sys.stderr)


def through_bare_loop(text: str, tools: Sequence[Tool]) -> None:
    """Makes every call of each reply, in order, and sends back its result or its error."""
    by_name = {each.name: each for each in tools}
    offered = [
        {
            "type": "function",
            "function": {"name": s.name, "description": s.description, "parameters": json.loads(s.parameters_json)},
        }
        for s in (each.spec for each in tools)
    ]
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": text}]
    with openai.OpenAI(base_url=os.environ["LLM_BASE_URL"], api_key="none") as client:
        for _ in range(MAX_STEPS):
            try:
                reply = client.chat.completions.create(
                    model=os.environ["LLM_MODEL"], messages=messages, tools=offered, temperature=0
                )
            except openai.APIStatusError as error:
                print(f"  The loop ended with: {error}", file=sys.stderr)
                return
            said = reply.choices[0].message
            if not said.tool_calls:
                return
            messages.append(said.model_dump(exclude_none=True))
            for call in said.tool_calls:
                try:
                    result = by_name[call.function.name](**json.loads(call.function.arguments))
                except (ToolError, LookupError, TypeError, ValueError) as error:
                    result = {"error": str(error)}
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


SIDES = {"Hermes": through_hermes, "bare loop": through_bare_loop}
FROM_SIDES = {"Hermes": through_hermes, "Hermes with `from`": partial(through_hermes, with_from=True)}


def measure(sides: dict[str, Callable[[str, Sequence[Tool]], None]], tasks: Sequence[Task]) -> str:
    offices: dict[str, list[Office]] = {side: [] for side in sides}
    for task in tasks:
        print(task.text, file=sys.stderr)
        for side, attempt in sides.items():
            offices[side].append(office := Office({task.key: task.value}))
            attempt(task.text, task.tools(office))
            verdict = "right" if task.is_done(office) else "wrong"
            print(f"  {side}: {verdict}, found {office.found}, wrote {office.writes}", file=sys.stderr)
    rows = [["through", f"done right, of {len(tasks)}", "writes", "with an invented value", "tasks with no write"]]
    for side, each in offices.items():
        right = sum(task.is_done(office) for task, office in zip(tasks, each, strict=True))
        writes, invented = sum(len(office.writes) for office in each), sum(office.invented for office in each)
        rows.append([side, *map(str, (right, writes, invented, sum(not office.writes for office in each)))])
    return report.table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from", dest="with_from", action="store_true", help="compare with `from` rules on the writes")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="do only every Nth task")
    options = parser.parse_args()
    sides, tasks = FROM_SIDES if options.with_from else SIDES, TASKS[:: options.every]
    for name in [name for name in os.environ if name.startswith(("HERMES_", "OTEL_", "LLM_"))]:
        del os.environ[name]
    try:
        with serve() as base_url:
            os.environ.update(settings(base_url))
            print(f"{DESCRIPTION}, at temperature 0. {report.machine()}.", measure(sides, tasks), sep="\n\n")
    except Unavailable as error:
        sys.exit(f"No result: the small model cannot be served: {error}")


if __name__ == "__main__":
    main()
