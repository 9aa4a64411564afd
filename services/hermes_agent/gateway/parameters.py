"""Refuses the parameters that FastAPI would silently ignore. An ignored filter gives more than was asked for."""

from collections.abc import Iterator

from fastapi import Request
from fastapi.dependencies.models import Dependant

from hermes_agent.gateway.errors import OPENAI_PATHS, Refusal

REPEATABLE = ("role",)
MAY_BE_EMPTY = ("page_token",)  # A loop over pages begins with an empty token.


async def check(request: Request) -> None:
    """OpenAI's routes have no filters, and let unknown names pass: their clients add such things as `api-version`."""
    route, query = request.scope["route"], request.query_params
    known = sorted(set(_names(route.dependant)))
    if not request.url.path.startswith(OPENAI_PATHS):
        for name in query:
            if name not in known:
                raise Refusal(f"This route has no query parameter {name[:64]!r}. It has {', '.join(known)}.")
    for name in known:
        values = query.getlist(name)
        if len(values) > 1 and name not in REPEATABLE:
            raise Refusal(f"`{name}` is in the query {len(values)} times, and takes one value.")
        if "" in values and name not in MAY_BE_EMPTY:
            raise Refusal(f"`{name}` in the query is empty. Give it a value, or leave it out.")
    if route.body_field is None and await request.body() and await request.json():
        raise Refusal(f"This route takes no body. Its query parameters are {', '.join(known)}.")


def _names(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for dependency in dependant.dependencies:
        yield from _names(dependency)
