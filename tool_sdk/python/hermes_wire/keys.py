"""Bearer secrets between Hermes's own processes: the mesh token, and each tool server's key."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeAlias

import grpc

Rpc: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
Guard = Callable[[Rpc], Awaitable[None]]

CHALLENGE = "hermes-challenge"
SERVER = "hermes-server"  # in a refusal's trailers, where it also promises that nothing ran
PROOF = "hermes-proof"


class Keyring:
    """The secrets that a process accepts. There are several while one rotates, and they may be replaced at any time."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = tuple(secrets)

    def first(self) -> str:
        return self.secrets[0] if self.secrets else ""

    def tool_keys(self, server: str) -> list[str]:
        """Of a ring of mesh tokens. A key says nothing of its token, or of another server's key."""
        return [_mac(token, f"hermes tool server {server}") for token in self.secrets]

    def accepts(self, presented: Iterable[str]) -> bool:
        return any(hmac.compare_digest(each.encode(), own.encode()) for each in presented for own in self.secrets)


def header(rpc: Rpc, name: str) -> list[str]:
    return [value for key, value in rpc.invocation_metadata() or () if key == name and isinstance(value, str)]


def bearer(rpc: Rpc) -> str:
    """Empty unless there is exactly one."""
    values = header(rpc, "authorization")
    scheme, _, token = values[0].partition(" ") if len(values) == 1 else ("", "", "")
    return token.strip() if scheme.lower() == "bearer" else ""


def proofs(keys: Sequence[str], challenge: str) -> list[str]:
    """Shows that a tool server holds its key, so that the router need not hand the key to whoever claims the name."""
    return [_mac(key, f"hermes proof {challenge}") for key in keys]


def proved(keys: Sequence[str], challenge: str, answer: str) -> str | None:
    """The first of the keys that a server's answer to the challenge shows it to hold."""
    shown = Keyring(answer.split(","))
    return next((key for key in keys if shown.accepts(proofs([key], challenge))), None)


def mesh_guard(tokens: Keyring, name: str) -> Guard:
    async def guard(rpc: Rpc) -> None:
        if tokens.secrets and not tokens.accepts([bearer(rpc)]):
            await _refuse(
                rpc,
                f"The {name} takes only the mesh token. Give all three services the same `auth.mesh_token`.",
                [(SERVER, name)],
            )

    return guard


def tool_guard(keys: Keyring, name: str) -> Guard:
    async def guard(rpc: Rpc) -> None:
        if keys.secrets and not keys.accepts(bearer(rpc).split(",")):
            trailers = [
                (SERVER, name),
                *((PROOF, ",".join(proofs(keys.secrets, c))) for c in header(rpc, CHALLENGE)[:1]),
            ]
            await _refuse(rpc, f"Tool server `{name}` takes only its own key.", trailers)

    return guard


async def _refuse(rpc: Rpc, reason: str, trailers: list[tuple[str, str]]) -> None:
    await rpc.abort(grpc.StatusCode.UNAUTHENTICATED, reason, tuple(trailers))


def _mac(key: str, message: str) -> str:
    return hmac.new(key.encode(), message.encode(), hashlib.sha256).hexdigest()
