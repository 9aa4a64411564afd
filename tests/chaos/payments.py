"""The tool that the runs call. It guards against nothing: each call that reaches it is one more payment."""

import asyncio
import json
import os
import random
import secrets
import time

from hermes_tools import ToolContext, tool


@tool(timeout=5)
async def pay(intent: str, context: ToolContext) -> str:
    """Make a payment, and return its receipt."""
    began, receipt = time.time(), secrets.token_hex(8)
    before, after = random.uniform(0, 0.15), random.uniform(0.05, 0.3)
    await asyncio.sleep(before)
    effect = {"call_key": context.call_key, "intent": intent, "receipt": receipt, "by": os.environ["CHAOS_NAME"]}
    await asyncio.to_thread(_record, effect | {"began": began, "until": time.time() + after})
    await asyncio.sleep(after)
    return receipt


def _record(effect):
    with open(os.environ["CHAOS_EFFECTS"], "ab", buffering=0) as record:
        record.write(f"{json.dumps(effect)}\n".encode())
        os.fsync(record.fileno())
