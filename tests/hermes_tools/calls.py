"""Calling a tool as a server would, with and without gRPC."""

import json
from contextlib import asynccontextmanager

import grpc

from hermes_tools import ToolContext, ToolServer
from hermes_tools._invoke import Invoker
from hermes_wire import limits
from hermes_wire.outcomes import STATUS_NAMES
from hermes_wire.proto.v1 import tool_pb2, tool_pb2_grpc

CONTEXT = ToolContext(user="ada")


def schema(tool):
    return json.loads(tool.spec.parameters_json)


async def invoke(tool, arguments=None, *, view="", context=CONTEXT):
    """Text is sent as it is, and anything else as JSON."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return await Invoker(tool).invoke(text, context, view)


def result(outcome):
    assert (STATUS_NAMES[outcome.status], outcome.error) == ("ok", "")
    return json.loads(outcome.result_json)


def failure(outcome):
    assert not outcome.result_json
    return STATUS_NAMES[outcome.status], outcome.error


def request(name, arguments=None, **fields):
    return tool_pb2.InvokeRequest(tool=name, arguments_json=json.dumps(arguments or {}), **fields)


def channel(address):
    return grpc.aio.insecure_channel(address, [("grpc.max_receive_message_length", limits.MESSAGE_BYTES)])


@asynccontextmanager
async def client(address):
    async with channel(address) as opened:
        yield tool_pb2_grpc.ToolServiceStub(opened)


@asynccontextmanager
async def served(*tools, **options):
    """A client of a server that runs in this process."""
    async with ToolServer(tools, "127.0.0.1:0", **options) as server, client(server.address) as stub:
        yield stub
