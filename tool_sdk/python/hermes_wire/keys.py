"""Bearer secrets between Hermes's own processes: the mesh token, and each tool server's key."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeAlias

import grpc

Rpc: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
Guard = Callable[[Rpc], Awaitable[None]]

CHALLENGE = "hermes-challenge"
SERVER = "hermes-server"  # This trailer names the server that refused a call, and promises that nothing ran.
PROOF = "hermes-proof"


class Keyring:
    """The secrets that a process accepts. There are several while one rotates, and they may be replaced at any time."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = tuple(secrets)

    def first(self) -> str:
        return self.secrets[0] if self.secrets else ""

    def tool_keys(self, server: str) -> list[str]:
        """The server's key for each mesh token here. A key reveals neither its token nor another server's key."""
        return [_mac(token, f"hermes tool server {server}") for token in self.secrets]

    def accepts(self, presented: Iterable[str]) -> bool:
        return any(hmac.compare_digest(each.encode(), own.encode()) for each in presented for own in self.secrets)


def header(rpc: Rpc, name: str) -> list[str]:
    return [value for key, value in rpc.invocation_metadata() or () if key == name and isinstance(value, str)]


def bearer(rpc: Rpc) -> str:
    """The call's bearer token, or "" unless it has exactly one `authorization` header."""
    values = header(rpc, "authorization")
    scheme, _, token = values[0].partition(" ") if len(values) == 1 else ("", "", "")
    return token.strip() if scheme.lower() == "bearer" else ""


def proofs(keys: Sequence[str], challenge: str) -> list[str]:
    """A tool server's answers to a challenge. They show that it holds its keys, so no impostor is ever sent one."""
    return [_mac(key, f"hermes proof {challenge}") for key in keys]


def proved(keys: Sequence[str], challenge: str, answer: str) -> str | None:
    """The first of the keys that a server's answer to the challenge shows it to hold."""
    shown = Keyring(answer.split(","))
    return next((key for key in keys if shown.accepts(proofs([key], challenge))), None)


def mesh_guard(tokens: Keyring, name: str) -> Guard:
    async def guard(rpc: Rpc) -> None:
        if tokens.secrets and not tokens.accepts([bearer(rpc)]):
            reason = f"The {name} takes only the mesh token. Give all three services the same `auth.mesh_token`."
            await rpc.abort(grpc.StatusCode.UNAUTHENTICATED, reason, ((SERVER, name),))

    return guard


def tool_guard(keys: Keyring, name: str) -> Guard:
    async def guard(rpc: Rpc) -> None:
        if keys.secrets and not keys.accepts(bearer(rpc).split(",")):
            answers = [(PROOF, ",".join(proofs(keys.secrets, each))) for each in header(rpc, CHALLENGE)[:1]]
            reason = f"Tool server `{name}` takes only its own key."
            await rpc.abort(grpc.StatusCode.UNAUTHENTICATED, reason, ((SERVER, name), *answers))

    return guard


def _mac(key: str, message: str) -> str:
    return hmac.new(key.encode(), message.encode(), hashlib.sha256).hexdigest()
