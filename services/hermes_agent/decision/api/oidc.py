"""Checks JWTs from one OpenID Connect issuer, whose keys may rotate."""

import asyncio
import contextlib
import functools
import json
import logging
import math
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import grpc
import httpx2
import jwt

from hermes_agent.config.auth import Oidc
from hermes_agent.decision.api import requests
from hermes_agent.decision.api.requests import NAME_CHARACTERS, BadRequest
from hermes_wire import addresses, jsontext, limits
from hermes_wire.redact import describe_exception

log = logging.getLogger("hermes.auth")

# No shared-secret algorithm is here: with one, anybody could sign with the public key.
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
LEEWAY_SECONDS = 30
FRESH_SECONDS = 300  # Older keys are fetched again in the background.
IDLE_SECONDS = 600  # After this long with no fetch, a request waits for one.
USABLE_SECONDS = 24 * 3600  # The keys stay usable for this long while the issuer is away.
PAUSE_SECONDS = 2  # The least time between fetches, however many unknown keys are tried.
FETCH_SECONDS = 5

_REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "has expired",
    jwt.ImmatureSignatureError: "is not valid yet",
    jwt.InvalidAudienceError: "is for another audience",
    jwt.InvalidIssuerError: "is from another issuer",
}


class Verifier:
    def __init__(self, settings: Oidc) -> None:
        self.settings = settings
        self._keys: list[dict[str, Any]] = []
        self._fetched = self._tried = self._ended = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def verify(self, token: str) -> tuple[str, tuple[str, ...], str]:
        """The user, the roles, and the claims that the config lists, as JSON. Raises BadRequest."""
        try:
            header = jwt.get_unverified_header(token)
        except (jwt.PyJWTError, RecursionError):
            raise _invalid("is not a JWT") from None
        if (algorithm := header.get("alg")) not in ALGORITHMS:
            raise _invalid("is not signed with a public-key algorithm")
        for key in await self._candidates(header.get("kid"), algorithm):
            if claims := self._decode(token, key, algorithm):
                self._check_required(claims)
                roles = _roles(_claim(claims, self.settings.roles_claim))
                return self._user(claims), roles, _listed(claims, self.settings.claims)
        raise _invalid("is not signed by any of the issuer's keys")

    def _decode(self, token: str, key: dict[str, Any], algorithm: str) -> dict[str, Any] | None:
        """The token's claims, or None if this key did not sign it."""
        try:
            public = jwt.PyJWK(key, algorithm)
        except (jwt.PyJWTError, ValueError, TypeError, LookupError):
            return None
        try:
            return jwt.decode(
                token,
                public,
                [algorithm],
                issuer=self.settings.issuer,
                audience=self.settings.audience,
                leeway=LEEWAY_SECONDS,
                options={"require": ["exp", "iss", "aud"]},
            )
        except (jwt.InvalidSignatureError, jwt.InvalidKeyError):
            return None
        except jwt.MissingRequiredClaimError as error:
            raise _invalid(f"has no `{error.claim}` claim") from None
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise _invalid(_REASONS.get(type(error), "is malformed")) from None

    def _check_required(self, claims: dict[str, Any]) -> None:
        """A claim that is a list passes by any of its items. A refusal does not say what would pass."""
        for name, wanted in self.settings.require.items():
            claim = _claim(claims, name)
            given = [each for each in (claim if isinstance(claim, list) else [claim]) if isinstance(each, str | int)]
            if not any((each if isinstance(each, str) else jsontext.dump(each)) in wanted for each in given):
                raise _invalid(f"lacks the `{name}` claim that this service requires")
        if "email" in (self.settings.user_claim, *self.settings.require):
            verified = claims.get("email_verified")
            if verified is not True and verified != "true":
                raise _invalid("has an e-mail address that is not verified: its `email_verified` claim is not true")

    def _user(self, claims: dict[str, Any]) -> str:
        user = _claim(claims, name := self.settings.user_claim)
        if not (isinstance(user, str) and 0 < len(user) <= NAME_CHARACTERS and user.isprintable()):
            raise _invalid(f"has no user's name in its `{name}` claim")
        return user

    async def _candidates(self, key_id: object, algorithm: str) -> list[dict[str, Any]]:
        def matching() -> list[dict[str, Any]]:
            usable = self._keys if time.monotonic() - self._fetched < USABLE_SECONDS else []
            return [
                key for key in usable if key_id in (None, key.get("kid")) and key.get("alg", algorithm) == algorithm
            ]

        # After a quiet spell the keys may be hours old, and one of them withdrawn.
        if not matching() or time.monotonic() - self._ended > IDLE_SECONDS:
            await asyncio.shield(self._refresh())
            if self._fetched < self._tried and not matching():
                raise BadRequest(
                    "The issuer's keys cannot be fetched to check this token.", grpc.StatusCode.UNAVAILABLE
                )
        elif time.monotonic() - self._fetched > FRESH_SECONDS:
            self._refresh()  # A withdrawn key soon stops working, and nobody waits.
        return matching()

    def _refresh(self) -> asyncio.Task[None]:
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> None:
        await asyncio.sleep(max(0, self._tried + PAUSE_SECONDS - time.monotonic()))
        self._tried = time.monotonic()
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                listed = (await _get(self.settings.jwks_url or await self._discover()))["keys"]
            self._keys = [key for key in listed if key.get("use", "sig") == "sig" and key.get("kty") != "oct"]
            self._fetched = time.monotonic()
        except (
            httpx2.HTTPError,
            httpx2.InvalidURL,
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            log.error("Cannot fetch the keys of %s: %s", self.settings.issuer, describe_exception(error))
        self._ended = time.monotonic()

    async def _discover(self) -> str:
        found = await _get(f"{self.settings.issuer.rstrip('/')}/.well-known/openid-configuration")
        if found["issuer"] != self.settings.issuer:
            raise ValueError(f"it calls itself {found['issuer']!r}, which `auth.oidc.issuer` must match exactly")
        url = str(found["jwks_uri"])
        if not url.startswith("https://") and not (_is_local(url) and _is_local(self.settings.issuer)):
            raise ValueError("its `jwks_uri` is not an https URL")
        return url


async def _get(url: str) -> dict[str, Any]:
    client = await asyncio.to_thread(httpx2.AsyncClient, trust_env=not _is_local(url))  # It loads certificates.
    body = bytearray()
    async with contextlib.aclosing(client), client.stream("GET", url) as response:
        async for chunk in response.raise_for_status().aiter_bytes():
            if len(body := body + chunk) > limits.MIB:
                raise ValueError("its answer is over 1 MiB")
    return jsontext.parse_object(body.decode())


def _is_local(url: str) -> bool:
    return addresses.is_loopback(urlsplit(url).hostname or "")


def _claim(claims: dict[str, Any], name: str) -> Any:
    """A claim, by its whole name, which may be a URL, or else as a dotted path such as `realm_access.roles`."""
    if name in claims:
        return claims[name]
    value: Any = claims
    for part in name.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _listed(claims: dict[str, Any], names: Sequence[str]) -> str:
    """The named claims as JSON, each where the token has it: `org.id` stays inside `org`. Raises BadRequest."""
    kept: dict[str, Any] = {}
    for name in names:
        if (value := _claim(claims, name)) is not None:
            *outer, last = [name] if name in claims else name.split(".")
            functools.reduce(lambda inside, part: inside.setdefault(part, {}), outer, kept)[last] = value
    try:
        return requests.claims(json.dumps(kept, ensure_ascii=False, separators=(",", ":"))) if kept else ""
    except BadRequest as error:
        raise _invalid(f"has claims that cannot be used. {str(error).removesuffix('.')}") from None


def _roles(claim: Any) -> tuple[str, ...]:
    """Text is one role: splitting "not admin" at its space would make an admin."""
    listed = claim if isinstance(claim, list) else [claim]
    return tuple(role for role in listed if isinstance(role, str) and role and role.isprintable())


def _invalid(reason: str) -> BadRequest:
    return BadRequest(f"The token {reason}.", grpc.StatusCode.UNAUTHENTICATED)
