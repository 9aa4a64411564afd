"""The routes for webhooks and CloudEvents. They pass on bytes and headers, which the decision service judges."""

import logging
import re

from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.routing import Match
from starlette.types import Scope

from hermes_agent.client import HermesError
from hermes_agent.client.events import WebhookReply
from hermes_agent.gateway import parameters, routers
from hermes_agent.gateway.bodies import Json
from hermes_agent.gateway.callers import Caller
from hermes_agent.gateway.errors import Refusal
from hermes_agent.gateway.sign_in import Stranger
from hermes_wire import limits

log = logging.getLogger("hermes.gateway")

BODY_BYTES = limits.MIB
RETRY_SECONDS = 5

_HOOK = re.compile(r"/v1/hooks/[^/]+")
_BATCH = "application/cloudevents-batch"

router = routers.new(checks_query=False)  # A webhook's URL may have any query.


def is_webhook(scope: Scope) -> bool:
    return scope["method"] == "POST" and bool(_HOOK.fullmatch(scope["path"]))


def is_cloud_event(scope: Scope) -> bool:
    """A page of another site can send neither of the two marks without a preflight, which the gateway never grants."""
    if (scope["method"], scope["path"]) != ("POST", "/v1/events"):
        return False
    headers = Headers(scope=scope)
    return "ce-specversion" in headers or headers.get("content-type", "").lower().startswith("application/cloudevents")


class _CloudEventRoute(APIRoute):
    """It shares its path with the route for Hermes's own JSON, and leaves all but CloudEvents to that."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches(scope) if is_cloud_event(scope) else (Match.NONE, {})


@router.post("/hooks/{source}", response_model=WebhookReply, tags=["events"])
async def deliver_webhook(source: str, request: Request, client: Stranger) -> Response:
    """Take a webhook for an entry of `events.sources`. Its signature is its credential."""
    try:
        reply = await client.deliver_webhook(source, await request.body(), _headers(request))
    except HermesError as error:
        if error.code in ("UNAUTHENTICATED", "INVALID_ARGUMENT"):
            raise
        log.warning("A webhook is answered with 503. %s", error)  # The cause may name addresses, and anyone can ask.
        refusal = Refusal("It was not stored. Send it again.", "UNAVAILABLE")
        refusal.retry_after = RETRY_SECONDS
        raise refusal from None
    return Json(reply) if reply.receipts or reply.challenge else Response()


async def publish_cloud_events(request: Request, caller: Caller) -> Response:
    headers = {name: value for name, value in _headers(request).items() if name.startswith(("ce-", "content-type"))}
    stored = await caller.client.publish_cloud_events(await request.body(), headers, **caller.who)
    return Json({"events": stored} if headers.get("content-type", "").lower().startswith(_BATCH) else stored[0])


router.add_api_route(
    "/events",
    publish_cloud_events,
    methods=["POST"],
    include_in_schema=False,
    dependencies=[Depends(parameters.check_query)],
    route_class_override=_CloudEventRoute,
)


def _headers(request: Request) -> dict[str, str]:
    """The values of a repeated header are joined with commas, as HTTP says."""
    values: dict[str, list[str]] = {}
    for name, value in request.headers.raw:
        values.setdefault(name.decode(errors="replace").lower(), []).append(value.decode(errors="replace"))
    return {name: ", ".join(given) for name, given in values.items()}
