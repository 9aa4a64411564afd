"""The tools that one caller and agent may be offered."""

import hashlib

from hermes_agent.mesh.proto.internal.v1.router_pb2 import ListToolsRequest, ListToolsResponse
from hermes_agent.mesh.proto.v1 import decision_pb2
from hermes_agent.router.catalog.catalog import Tools
from hermes_agent.router.catalog.selectors import selector
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.evaluator import Policy

MAX_CACHED = 1024


class Listings:
    """A cache of listings. Every run asks for one, so each is kept until the catalog or the policy changes."""

    def __init__(self) -> None:
        self._cached_for: tuple[object, object] = (None, None)
        self._cache: dict[tuple[object, ...], tuple[str, list[tuple[CompiledTool, str]]]] = {}

    def answer(self, request: ListToolsRequest, tools: Tools, policy: Policy) -> ListToolsResponse:
        if self._cached_for[0] is not tools or self._cached_for[1] is not policy or len(self._cache) >= MAX_CACHED:
            self._cached_for, self._cache = (tools, policy), {}
        patterns, caller = tuple(request.patterns), request.context
        if (key := (patterns, caller.user, tuple(caller.roles), caller.address)) not in self._cache:
            wanted = selector(patterns)
            main = (variants[0] for variants in tools.values())
            matching = ((policy.for_tool(v.tool), v.server) for v in main if wanted.matches(v.tool))
            listed = [(rules.listed, server) for rules, server in matching if not rules.check_caller(caller)]
            digest = hashlib.sha256(b"".join(tool.digest + server.encode() for tool, server in listed)).hexdigest()
            self._cache[key] = digest, listed
        digest, listed = self._cache[key]
        if digest == request.known_digest:
            return ListToolsResponse(digest=digest)
        entries = [decision_pb2.ListedTool(tool=tool.spec, server=server) for tool, server in listed]
        return ListToolsResponse(digest=digest, tools=entries)
