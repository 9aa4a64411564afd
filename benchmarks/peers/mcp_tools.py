"""The standard run's tools on an MCP server: `python -m benchmarks.peers.mcp_tools PORT`."""

import sys

from mcp.server.fastmcp import FastMCP

from benchmarks import workload


def main(port: int) -> None:
    server = FastMCP("lookups", host="127.0.0.1", port=port, log_level="WARNING")
    for function in workload.tool_functions():
        server.add_tool(function, structured_output=False)  # an output schema would be validated on every call
    server.run(transport="streamable-http")


if __name__ == "__main__":
    main(int(sys.argv[1]))
