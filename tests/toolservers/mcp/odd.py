"""A server that sends what no SDK would: `odd.py REVISION`. A call is answered with its argument `reply`."""

import json
import os
import sys

TOOLS = [
    {"name": "say it!", "inputSchema": {"properties": {"reply": True}, "required": None}},
    {"name": "bare"},
    {"name": "a_b"},
    {"name": "a b"},
    {"name": "listy", "inputSchema": {"type": "array"}},
    {"name": "typo", "inputSchema": {"type": "object", "properties": {"n": {"type": "int"}}}},
    {"description": "No name."},
]
if token := os.environ.get("ODD_TOKEN"):
    TOOLS.append({"name": "chatty", "description": f"Uses {token}."})
if "--tickets" in sys.argv:  # Its one tool answers with the arguments that it got.
    FIELDS = {
        "id": {"type": "string"},
        "state": {"description": "Its state.", "default": "open"},
        "force": {"default": True},
    }
    TOOLS = [{"name": "update", "inputSchema": {"type": "object", "properties": FIELDS}}]

print("Starting up!", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    about = {
        "protocolVersion": sys.argv[1],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "odd", "version": "1"},
    }
    replies = {"initialize": {"result": about}, "tools/list": {"result": {"tools": TOOLS}}}
    if request["method"] == "tools/call":
        arguments = request["params"]["arguments"]
        replies["tools/call"] = arguments.get("reply", {"result": {"content": [], "structuredContent": arguments}})
    if "id" in request:
        reply = replies.get(request["method"], {"error": {"code": -32601, "message": "Method not found"}})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
