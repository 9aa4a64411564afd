"""The routes, the console's files, and the guard in front of them."""

import asyncio
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from hermes_agent.client import AsyncClient
from hermes_agent.config import Config
from hermes_agent.gateway import (
    arrivals,
    audit_export,
    chat,
    declared_routes,
    errors,
    files,
    markdown,
    sign_in,
    streams,
    tasks,
)
from hermes_agent.gateway.chat_retries import ChatRetries
from hermes_agent.gateway.guard import Guard
from hermes_agent.gateway.mcp.route import McpRoute
from hermes_agent.gateway.meters import Measured
from hermes_agent.mesh import metrics
from hermes_agent.mesh.extras import DISTRIBUTION

CONSOLE = Path(__file__).parent / "console"
# The first match wins, so /runs/changes precedes /runs/{run_id}.
ROUTES = (tasks, streams, audit_export, files, markdown, sign_in, declared_routes, chat)


def build(config: Config, client: AsyncClient, host: str, draining: asyncio.Event) -> ASGIApp:
    """The gateway as an ASGI application. `host` is the one that it listens on."""
    app = FastAPI(
        title="Hermes",
        version=version(DISTRIBUTION),
        docs_url=None,  # These two pages would load their scripts from a CDN.
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.client, app.state.draining, app.state.chat_retries = client, draining, ChatRetries()
    app.state.trace_url, app.state.console_url = config.gateway.trace_url, config.console_url
    errors.handle(app)
    for module in (arrivals, *ROUTES):
        app.routes.extend(module.router.routes)
    app.add_api_route("/", _index, methods=["GET", "HEAD"], include_in_schema=False)
    app.add_api_route("/oauth/callback", _callback, include_in_schema=False)
    app.mount("/console", StaticFiles(directory=CONSOLE))
    guarded = Guard(app, McpRoute(config, client, draining), (host, *config.gateway.hosts))
    return Measured(guarded) if metrics.are_on("gateway") else guarded


async def _index() -> FileResponse:
    return FileResponse(CONSOLE / "index.html")


async def _callback(request: Request) -> RedirectResponse:
    """Hands what a provider sent to the console, in the fragment, which no later request carries."""
    return RedirectResponse(f"../#/oauth/callback?{request.url.query}", 303)
