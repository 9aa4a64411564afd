"""Measures HTTP requests, as OpenTelemetry's conventions say. No attribute is a caller's own text."""

import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hermes_agent.gateway.mcp import route
from hermes_agent.mesh import metrics

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 60, 300)


class Measured:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._seconds = metrics.Durations("gateway", "http.server.request.duration", "How long requests took.", SECONDS)
        self._active = metrics.meter("gateway").create_up_down_counter(
            "http.server.active_requests", "{request}", "Requests and streams that are under way."
        )
        self._active.add(0, _of_request("GET"))
        self._seconds.expect(_of_request("GET") | {"http.route": "/", "http.response.status_code": 200})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, response = _of_request(scope["method"]), dict[str, str | int]()
        path, began = scope["path"], time.monotonic()

        async def send_measured(message: Message) -> None:
            if message["type"] == "http.response.start":
                response["http.response.status_code"] = message["status"]
                if message["status"] >= 500:
                    response["error.type"] = str(message["status"])
            await send(message)

        self._active.add(1, request)
        try:
            await self._app(scope, receive, send_measured)
        except Exception as error:
            response.setdefault("error.type", type(error).__name__)
            raise
        finally:
            self._active.add(-1, request)
            if template := _template(path, scope):
                response["http.route"] = template
            self._seconds.record(time.monotonic() - began, request | response)


def _of_request(method: str) -> dict[str, str | int]:
    return {"http.request.method": method if method in HTTPMethod.__members__ else "_OTHER", "url.scheme": "http"}


def _template(path: str, scope: Scope) -> str:
    """It is empty for a request that matched no route, or was refused before one was sought."""
    if path in route.PATHS:
        return path
    if path.startswith("/console/"):
        return "/console/{path}"
    return str(getattr(scope.get("route"), "path_format", ""))
