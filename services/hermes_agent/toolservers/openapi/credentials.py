"""The headers and query that the config adds to each request, which a model can neither set nor read."""

import base64
import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from hermes_agent.config.imports.openapi import OpenApi
from hermes_wire.redact import HIDDEN

MIN_SECRET_CHARACTERS = 6

# These headers say who calls, where the request goes, or how it is framed.
_OWN_HEADERS = re.compile(
    "accept|accept-encoding|authorization|connection|content-(type|length|encoding)|cookie|expect|forwarded|host"
    "|keep-alive|proxy-.*|te|trace(parent|state)|trailer|transfer-encoding|upgrade"
    "|x-(forwarded-.*|real-ip|http-method.*|method-override|original-ur[li]|rewrite-url)"
)
_SECRET_NAME = re.compile("auth|cookie|credential|key|pass|secret|session|sig|token")


class Credentials:
    def __init__(self, settings: OpenApi, keys: set[tuple[str, str]]) -> None:
        """`keys` has the location and name of the description's API keys."""
        self.headers, self.query = settings.headers, settings.query
        given = {("header", _normalised(name)): value for name, value in self.headers.items()}
        cookies = [each.strip().partition("=") for each in given.get(("header", "cookie"), "").split(";") if each]
        given |= {("cookie", _normalised(name)): value for name, _, value in cookies}
        given |= {("query", _normalised(name)): value for name, value in self.query.items()}
        keys = {(location, _normalised(name)) for location, name in keys}
        self._reserved = keys | given.keys()
        self.values = {form for value in given.values() for form in _forms(value)}
        # A value such as `X-Api-Version: 2024-01-01` is no secret, or that date would be hidden in every result.
        secrets = [value for place, value in given.items() if place in keys or _SECRET_NAME.search(place[1])]
        self._secrets = sorted({form for value in secrets for form in _forms(value)}, key=len, reverse=True)

    def reserves(self, location: str, name: str) -> bool:
        name = _normalised(name)
        return (location, name) in self._reserved or (location == "header" and bool(_OWN_HEADERS.fullmatch(name)))

    def hidden(self, result: Any) -> Any:
        """The result with its secrets hidden. A service may repeat a key, as in a link to the next page."""
        if not self._secrets:
            return result
        if isinstance(result, dict):
            return {self.hidden(key): self.hidden(value) for key, value in result.items()}
        if isinstance(result, list):
            return list(map(self.hidden, result))
        for secret in self._secrets if isinstance(result, str) else ():
            result = result.replace(secret, HIDDEN)
        return result


def _normalised(name: str) -> str:
    """The name as the laxest server reads it: in any case, with `_`, `.`, space and `-` alike, and `key[]` as `key`."""
    return re.sub("[_. ]", "-", re.sub(r"\[[0-9]*\]$", "", name).strip().lower())


def _forms(value: str) -> set[str]:
    """The ways in which a service might write this secret back."""
    scheme, _, token = value.partition(" ")
    texts = {value, token}
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(token).decode().partition(":")
            texts.add(password or user)
    texts = {text for text in texts if len(text) >= MIN_SECRET_CHARACTERS}
    quoted = {json.dumps(text)[1:-1] for text in texts}
    escaped = {form for text in texts for form in (quote(text), quote(text, safe=""), quote_plus(text))}
    return texts | escaped | quoted | {text.replace("/", "\\/") for text in quoted}
