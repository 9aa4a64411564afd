"""An import of an OpenAPI description."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from hermes_agent.config import values
from hermes_agent.config.section import Name, Section


def check_base_url(url: str) -> str:
    """Raises ValueError."""
    values.check_url(url, "https://orders.corp.example/v1")
    if "@" in urlsplit(url).netloc or set(url) & set("?#{}"):
        raise ValueError("must have no user, query, fragment or {variable}. Credentials go in `headers` or `query`")
    return url


def is_url(spec: str) -> bool:
    return "://" in spec


def _spec(spec: str) -> str:
    if is_url(spec):
        values.check_url(spec, "https://orders.corp.example/openapi.json")
        if "@" in urlsplit(spec).netloc:
            raise ValueError("must have no user or password. Credentials go in `headers` or `query`")
    return spec


class OpenApi(Section):
    spec: Annotated[str, Field(min_length=1, repr=False), AfterValidator(_spec)]
    base_url: Annotated[str, AfterValidator(check_base_url)] | None = None
    headers: values.Headers = Field({}, repr=False)
    query: dict[Name, str] = Field({}, repr=False)
