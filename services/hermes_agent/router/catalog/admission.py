"""Which tool servers the router deals with, and what each may offer."""

import secrets

import grpc

from hermes_agent.config import Config
from hermes_agent.config.trust import Trust
from hermes_agent.mesh.links import Link, LinkError, Metadata
from hermes_agent.router.catalog.selectors import selector
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_wire import addresses, keys, specs
from hermes_wire.proto.v1 import tool_pb2, tool_pb2_grpc

DESCRIBE_SECONDS = 10


class NotAdmitted(Exception):
    """Reads on from "The tool server at ADDRESS: " """


class Allowlist:
    """`auth.tool_servers`. Without that section, any server may offer anything."""

    def __init__(self, config: Config) -> None:
        self._rights = config.auth("tool_servers").tool_servers
        self.closed = self._rights is not None

    def check(self, server: str) -> None:
        if not specs.SERVER_NAME.fullmatch(server):
            raise NotAdmitted("its name must be 1 to 63 letters, digits, `_` and `-`.")
        if self._rights is not None and server not in self._rights:
            raise NotAdmitted(f"`{server}` is not in `auth.tool_servers`, so it is not used.")

    def claim(self, server: str, tool: CompiledTool) -> int:
        """How plainly the config gives the tool to the server: 0 not at all, 1 with all, 2 by a glob, 3 by name."""
        if self._rights is None:
            return 1
        patterns = self._rights[server].tools if server in self._rights else ()
        if tool.name in patterns:
            return 3
        return 2 if selector(tuple(each for each in patterns if each != "*")).matches(tool) else int("*" in patterns)


async def describe(link: Link, known_digest: str = "", metadata: Metadata = ()) -> tool_pb2.DescribeResponse:
    """Raises LinkError."""
    method = tool_pb2_grpc.ToolServiceStub(link.channel).Describe
    request = tool_pb2.DescribeRequest(known_digest=known_digest)
    reply: tool_pb2.DescribeResponse | None
    reply = await link.call(method, request, timeout=DESCRIBE_SECONDS, connect_timeout=1, metadata=metadata)
    if reply is None:  # which is how gRPC hands over what it cannot parse
        raise LinkError(grpc.StatusCode.DATA_LOSS, "the reply is not a DescribeResponse, or its text is not UTF-8")
    return reply


async def identify(stranger: Link, registered: str | None, trust: Trust, allowlist: Allowlist) -> str:
    """The name of the server at the link, which has been sent no secret. Raises NotAdmitted or LinkError."""
    if registered:
        allowlist.check(registered)  # before any contact
    needs_key = bool(trust.tokens.secrets) and not addresses.is_unix(stranger.address)
    if registered and not needs_key:
        return registered
    challenge, shown = secrets.token_hex(16), None
    try:
        metadata = [(keys.CHALLENGE, challenge)]
        own_name = (await describe(stranger, metadata=metadata)).server_name
    except LinkError as error:
        if error.code is not grpc.StatusCode.UNAUTHENTICATED:
            raise
        own_name, shown = error.trailers.get(keys.SERVER, ""), error.trailers.get(keys.PROOF, "")
    name = registered or own_name
    allowlist.check(name)
    if shown is not None and not needs_key:
        raise NotAdmitted(f"`{name}` wants its key, and this router has no `auth.mesh_token` to make it from.")
    if needs_key and not keys.proved(trust.tokens.tool_keys(name), challenge, shown or ""):
        fault = "lets anyone call it" if shown is None else f"does not hold the key of `{name}`"
        raise NotAdmitted(f"it {fault}, so it is not used. Set its HERMES_TOOL_KEY to `hermes tools key {name}`.")
    return name
