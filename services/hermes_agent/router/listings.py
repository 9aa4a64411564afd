"""The tools that one caller and agent may be offered."""

import hashlib

from hermes_agent.mesh.proto.internal.v1 import router_pb2
from hermes_agent.mesh.proto.v1 import decision_pb2
from hermes_agent.router.catalog.catalog import Tools, Variant
from hermes_agent.router.catalog.selectors import selector
from hermes_agent.router.policy.evaluator import Policy

KEPT = 1024


class Listings:
    """Every run asks for one, so each is remembered until the catalog or the policy changes."""

    def __init__(self) -> None:
        self._basis: tuple[object, object] = (None, None)
        self._kept: dict[tuple[object, ...], tuple[str, list[Variant]]] = {}

    def answer(
        self, request: router_pb2.ListToolsRequest, tools: Tools, policy: Policy
    ) -> router_pb2.ListToolsResponse:
        if self._basis[0] is not tools or self._basis[1] is not policy or len(self._kept) >= KEPT:
            self._basis, self._kept = (tools, policy), {}
        patterns, caller = tuple(request.patterns), request.context
        if (key := (patterns, caller.user, tuple(caller.roles), caller.address)) not in self._kept:
            wanted = selector(patterns)
            usual = (variants[0] for variants in tools.values())
            listed = [v for v in usual if wanted.matches(v.tool) and not policy.for_tool(v.tool).check_caller(caller)]
            digest = hashlib.sha256(b"".join(v.tool.digest + v.server.encode() for v in listed)).hexdigest()
            self._kept[key] = digest, listed
        digest, listed = self._kept[key]
        if digest == request.known_digest:
            return router_pb2.ListToolsResponse(digest=digest)
        entries = [decision_pb2.ListedTool(tool=variant.tool.spec, server=variant.server) for variant in listed]
        return router_pb2.ListToolsResponse(digest=digest, tools=entries)
