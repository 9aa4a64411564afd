"""Serve the tools/ of the current folder until SIGTERM or Ctrl-C. No config.yaml or .env is read."""

import argparse
from pathlib import Path

from hermes_tools import ToolServer, folder
from hermes_wire import logs
from hermes_wire.errors import SetupError

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m hermes_tools", description=__doc__)
    parser.add_argument("--listen", metavar="HOST:PORT", required=True, help="Where to listen.")
    parser.add_argument("--name", default="tools", help="The name that all replicas of this server share.")
    parser.add_argument("--advertise", metavar="HOST:PORT", help="What others dial, if not --listen.")
    parser.add_argument("--consul", metavar="URL", help="A Consul agent to register with.")
    parser.add_argument("--insecure", action="store_true", help="Listen beyond loopback with no HERMES_TOOL_KEY.")
    options = vars(parser.parse_args())
    logs.configure(service=True)
    tools, failures = folder.load(Path.cwd())
    try:
        ToolServer(tools, problems=folder.problems(failures), **options).run()
    except SetupError as error:
        parser.exit(2, f"error: {error}\n")
