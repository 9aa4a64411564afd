"""Serves the tools of an MCP server."""

import logging
from importlib.util import find_spec

from hermes_agent.config.imports.mcp import Mcp
from hermes_agent.mesh.extras import install_hint
from hermes_agent.toolservers.sources import Source
from hermes_wire import logs


async def serve(settings: Mcp, source: Source) -> None:
    if not (find_spec("mcp") and find_spec("mcp_types")):  # The second came with version 2 of the SDK.
        raise source.error(("mcp",), f"needs the extra `mcp`. {install_hint('mcp')}")
    from hermes_agent.toolservers.mcp.reconnector import Reconnector

    if not logs.debugging():
        logging.getLogger("mcp").setLevel(logging.CRITICAL)  # Its records quote what a server sent.
    await Reconnector(settings, source).run()
