"""Serves the tools of an MCP server."""

import logging
from importlib.util import find_spec

from hermes_agent.config.imports.mcp import Mcp
from hermes_agent.mesh.extras import install_hint
from hermes_agent.toolservers.sources import Source
from hermes_wire import logs


async def serve(settings: Mcp, source: Source) -> None:
    if not (find_spec("mcp") and find_spec("mcp_types")):  # the second came with version 2
        raise source.error(("mcp",), f"needs the extra `mcp`. {install_hint('mcp')}")
    from hermes_agent.toolservers.mcp.keeper import Keeper

    if not logs.debugging():
        logging.getLogger("mcp").setLevel(logging.CRITICAL)  # its records quote what a server sent
    await Keeper(settings, source).run()
