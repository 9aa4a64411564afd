"""The route that parses Markdown for the console, which builds elements from the tree and never parses markup."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import Response
from pydantic import Field

from hermes_agent.gateway import routers
from hermes_agent.gateway.bodies import Body, Json
from hermes_agent.gateway.callers import Caller
from hermes_agent.gateway.errors import Refusal

MOST_CHARACTERS = 50_000
MOST_WAITING = 64

router = routers.new(include_in_schema=False)

_parser_thread = ThreadPoolExecutor(1, "markdown")  # With one thread, parsing never crowds out the event loop.
_places = asyncio.Semaphore(MOST_WAITING)


class Source(Body):
    text: str = Field(max_length=MOST_CHARACTERS)


@router.post("/markdown")
async def parse_markdown(source: Source, caller: Caller) -> Response:
    """The text's `nodes`, which are null if it is too intricate and should be shown as it is."""
    await caller.client.list_agents(**caller.who)  # Only a caller whom the mesh admits may have work done.
    if _places.locked():
        raise Refusal(f"This gateway has its limit of {MOST_WAITING} texts to parse.", "RESOURCE_EXHAUSTED")
    async with _places:
        return await asyncio.get_running_loop().run_in_executor(_parser_thread, _response, source.text)


def _response(text: str) -> Response:
    from hermes_agent.gateway import markdown_tree  # A gateway whose console nobody opens never loads the library.

    return Json({"nodes": markdown_tree.parse(text)})
