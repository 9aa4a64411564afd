"""The routes that follow from the operations' declarations (client/operations.py)."""

import asyncio
import dataclasses
import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, get_args, get_origin

from fastapi import Path, Query, Request, Response
from pydantic import Field, create_model

from hermes_agent.client.operations import OPERATIONS, Operation
from hermes_agent.client.results import Page
from hermes_agent.gateway import routers
from hermes_agent.gateway.bodies import Body, ExactRoute, Json
from hermes_agent.gateway.callers import Caller, Forwarded
from hermes_agent.gateway.errors import Refusal
from hermes_agent.gateway.files import AttachmentsKey
from hermes_agent.gateway.parameters import LARGEST_UINT32, is_list
from hermes_agent.gateway.sse import disconnection
from hermes_wire import tasks

LARGEST_PAGE = 500

router = routers.new(route_class=ExactRoute)


def _add_route(operation: Operation) -> None:
    verb, target = operation.route.split()
    path, _, in_query = target.partition("?")
    name = operation.route_name or operation.method.__name__
    title = name.title().replace("_", "")
    parameters, body = [_keyword("caller", Caller), _keyword("request", Request)], []
    for parameter, about in operation.parameters():
        if parameter.name in operation.fixed:
            continue
        kind, settings = parameter.annotation, {"description": about.help, **about.limits}
        if kind is int:
            settings = {"ge": 0, "le": LARGEST_UINT32} | settings
        if parameter.name == "limit" and "page_token" in operation.signature.parameters:
            settings["le"] = LARGEST_PAGE
        if f"{{{parameter.name}}}" in path.replace(":path}", "}"):
            parameters.append(_keyword(parameter.name, Annotated[kind, Path(**settings)]))
        elif verb == "GET" or parameter.name == in_query:
            parameters.append(_keyword(parameter.name, Annotated[kind, Query(**settings)], parameter.default))
        else:
            body.append((parameter, settings))
    if body:
        parameters.append(_body(f"{title}Body", body))
    envelope = _envelope(operation, f"{title}Result")
    endpoint: Any = _endpoint(operation, envelope)
    endpoint.__signature__ = inspect.Signature(parameters)
    router.add_api_route(
        path,
        endpoint,
        methods=[verb],
        name=name,
        description=inspect.getdoc(operation.method),
        tags=[path.split("/")[1]],
        response_model=envelope or operation.signature.return_annotation,
    )


def _endpoint(operation: Operation, envelope: type | None) -> Callable[..., Awaitable[Response]]:
    async def endpoint(caller: Forwarded, request: Request, body: Body | None = None, **arguments: Any) -> Response:
        given = dict(body or ())
        given |= {name: value for name, value in operation.route_defaults.items() if given[name] is None}
        work = operation.method(caller.client, **arguments, **given, **operation.fixed, **caller.who)
        result = await (_while_connected(request, work) if arguments.get("wait") else work)
        if not envelope:
            return Json(result)
        return Json(envelope(result, result.next_page_token) if isinstance(result, Page) else envelope(result))

    return endpoint


async def _while_connected(request: Request, work: Any) -> Any:
    """Give up a wait when its caller leaves, since it may have no end and would hold a connection's place."""
    working, gone = asyncio.create_task(work), asyncio.create_task(disconnection(request.receive))
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise Refusal("The connection closed during the wait.", "CANCELLED")
        return working.result()
    finally:
        await tasks.cancel(working, gone)


def _body(title: str, keys: list[tuple[inspect.Parameter, dict[str, Any]]]) -> inspect.Parameter:
    """The endpoint's parameter for a JSON body with these keys. If all have a default, the body may be left out."""
    fields: dict[str, Any] = {}
    for key, settings in keys:
        if key.name == "attachments":  # In Python these may be paths, which the gateway must never open for a caller.
            fields[key.name] = AttachmentsKey, None
            continue
        kind, default = key.annotation, key.default
        if default is key.empty:
            default = None if type(None) in get_args(kind) else ...
        # A report on each of a million wrong items would hold up every other request for seconds.
        fields[key.name] = kind, Field(default, **settings, fail_fast=is_list(kind) or None)
    model = create_model(title, __base__=Body, **fields)
    is_required = any(key.default is key.empty for key, _ in keys)
    return _keyword("body", model) if is_required else _keyword("body", model | None, None)


def _envelope(operation: Operation, title: str) -> type | None:
    """The object that holds a result that is a list or a number, such as `{"runs": [...], "next_page_token": ...}`."""
    kind = operation.signature.return_annotation
    if dataclasses.is_dataclass(kind):
        return None
    key, token = operation.result_key, []
    if get_origin(kind) is Page:
        kind, token = list[get_args(kind)[0]], [("next_page_token", str | None)]  # type: ignore[misc]
    return dataclasses.make_dataclass(title, [(key, kind), *token])


def _keyword(name: str, kind: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)


for declared in OPERATIONS:
    if declared.route:
        _add_route(declared)
