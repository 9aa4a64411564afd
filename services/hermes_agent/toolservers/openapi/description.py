"""A parsed OpenAPI description: its version, its server, and its references."""

import re
from typing import Any

from hermes_agent.toolservers.openapi import parser
from hermes_wire import jsontext, limits

MAX_BYTES = 32 * limits.MIB
MAX_REFERENCE_STEPS = 50

Json = dict[str, Any]


def mapping(value: Any, what: str) -> Json:
    if not isinstance(value, dict | None):
        raise ValueError(f"{what} must be a mapping")
    return value or {}


def listed(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list | None):
        raise ValueError(f"{what} must be a list")
    return value or []


class Description:
    def __init__(self, content: bytes) -> None:
        """Parse and check it. Raises ValueError, whose message completes "The description ..." """
        if len(content) > MAX_BYTES:
            raise ValueError(f"is over the limit of {MAX_BYTES // limits.MIB} MiB")
        root = parser.parse(content)
        if isinstance(root, dict) and "swagger" in root:
            raise ValueError("is Swagger 2.0. Convert it to OpenAPI 3.0 or 3.1, for example with swagger2openapi")
        if not isinstance(root, dict) or "openapi" not in root:
            raise ValueError("has no `openapi` key. It must be the JSON or YAML itself, not a page that shows it")
        if not (version := re.match(r"3\.[01](?![0-9])", str(root["openapi"]))):
            raise ValueError(f"is OpenAPI {str(root['openapi'])[:20]}, and only 3.0 and 3.1 are read")
        if not isinstance(root.get("paths"), dict):
            raise ValueError("has no `paths`")
        self.version = version[0]
        self.paths: Json = {path: item for path, item in root["paths"].items() if not path.startswith("x-")}
        self.servers = root.get("servers")
        self._root = root

    @property
    def server(self) -> str:
        """The first server's URL, which may be relative, with its variables at their defaults."""
        match self.servers:
            case [{"url": str(url)} as first, *_]:
                for name, variable in mapping(first.get("variables"), "has a server whose `variables`").items():
                    if isinstance(variable, dict) and "default" in variable:
                        url = url.replace(f"{{{name}}}", str(variable["default"]))
                return url
        return "/"

    @property
    def keys(self) -> set[tuple[str, str]]:
        """The location and name of each API key."""
        match self._root:
            case {"components": {"securitySchemes": dict(schemes)}}:
                keys = [each for each in schemes.values() if isinstance(each, dict) and each.get("type") == "apiKey"]
                return {(str(key.get("in")), str(key.get("name"))) for key in keys}
        return set()

    def target(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#/"):
            shown = str(reference).partition("?")[0][:200]
            raise ValueError(f"`$ref: {shown}` is not followed, as it does not begin with `#/`. Bundle the description")
        if (node := jsontext.resolve_ref(self._root, reference)) is None:
            raise ValueError(f"`$ref: {reference[:200]}` points at nothing")
        return node

    def resolved(self, node: Any, what: str) -> Json:
        """What a chain of references ends in, under the keys that stand beside them."""
        for _ in range(MAX_REFERENCE_STEPS):
            if "$ref" not in (node := mapping(node, what)):
                return dict(node)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            target = self.target(node["$ref"])
            node = ({} if isinstance(target, bool) else mapping(target, what)) | beside
        raise ValueError(f"the `$ref` of {what} goes in a circle")
