"""The world outside the systems: a model that answers at once, and a collector that counts spans.

`python -m benchmarks.instant_model PORT`. Its CPU time is charged to no system. The model `slow` takes 2 seconds.
"""

import asyncio
import json
import sys
import time
import uuid
from collections import Counter
from typing import Any

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import workload
from hermes_wire.process import allow_all_open_files

Json = dict[str, Any]

SPANS = web.AppKey("spans", Counter[str])
BEGUN = web.AppKey("begun", list[float])


def next_message(request: Json) -> Json:
    """The expected answer is given only if all tools were offered and every call brought back its receipt."""
    offered = sum(tool["function"]["name"] != "read_result" for tool in request.get("tools", ()))
    if offered != workload.TOOLS:
        return {"content": f"{offered} tools were offered, not {workload.TOOLS}."}
    results = [str(message["content"]) for message in request["messages"] if message["role"] == "tool"]
    for step, result in enumerate(results):
        if workload.receipt(step, workload.arguments(step)["query"]) not in result:
            return {"content": f"Call {step + 1} failed: {result}"}
    if (step := len(results)) == workload.CALLS:
        return {"content": workload.ANSWER}
    function = {"name": workload.tool_name(step), "arguments": json.dumps(workload.arguments(step))}
    call = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
    return {"content": None, "tool_calls": [call]}


async def complete(http: web.Request) -> web.Response:
    request = json.loads(await http.read())
    if request["messages"][-1]["role"] == "user":
        http.app[BEGUN][:] = [time.time()]
    if request["model"] == workload.SLOW_MODEL:
        await asyncio.sleep(workload.SLOW_SECONDS)
    message = {"role": "assistant", **next_message(request)}
    choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    reply = {"id": uuid.uuid4().hex, "created": 0, "model": workload.MODEL, "usage": usage}
    if not request.get("stream"):
        return web.json_response(reply | {"object": "chat.completion", "choices": [choice | {"message": message}]})
    chunk = reply | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    return web.Response(text=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


async def count_spans(http: web.Request) -> web.Response:
    for batch in ExportTraceServiceRequest.FromString(await http.read()).resource_spans:
        service = next(item.value.string_value for item in batch.resource.attributes if item.key == "service.name")
        http.app[SPANS][service] += sum(len(scope.spans) for scope in batch.scope_spans)
    return web.Response(content_type="application/x-protobuf")


async def report_spans(http: web.Request) -> web.Response:
    return web.json_response(http.app[SPANS])


async def report_beginning(http: web.Request) -> web.Response:
    """When the last run's first request came."""
    return web.json_response(http.app[BEGUN][0])


def main(port: int) -> None:
    allow_all_open_files()
    app = web.Application(client_max_size=64 << 20)
    app[SPANS], app[BEGUN] = Counter(), []
    app.add_routes(
        [
            web.post("/v1/chat/completions", complete),
            web.post("/v1/traces", count_spans),
            web.get("/spans", report_spans),
            web.get("/begun", report_beginning),
        ]
    )
    web.run_app(app, host="127.0.0.1", port=port, backlog=4096, access_log=None, print=None)


if __name__ == "__main__":
    main(int(sys.argv[1]))
