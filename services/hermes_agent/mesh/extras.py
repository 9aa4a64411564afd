"""The hint on how to install an extra. The distribution is not on PyPI, so the hint names where this copy came from."""

import json
import shlex
from importlib import metadata

from hermes_wire.redact import redact

DISTRIBUTION = "hermes-agent-mesh"


def install_hint(extra: str) -> str:
    try:
        origin = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    if "url" not in origin:
        return f"In Hermes's checkout, run: pip install '.[{extra}]'"
    url = ("git+" if "vcs_info" in origin else "") + redact(origin["url"])
    return f"Run: pip install {shlex.quote(f'{DISTRIBUTION}[{extra}] @ {url}')}"
