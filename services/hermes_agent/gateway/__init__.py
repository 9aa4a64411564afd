"""HTTP and the console, as a plain client of the decision service. Its modules need the extra `gateway`."""

from importlib.util import find_spec

from hermes_agent.mesh.extras import install_hint


def missing_extra() -> str:
    """The advice to install the extra `gateway`, or empty text if it is installed."""
    if find_spec("fastapi") and find_spec("uvicorn"):
        return ""
    return f"The console and the HTTP API need the extra `gateway`. {install_hint('gateway')}"
