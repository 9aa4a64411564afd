"""Makes the routers, each with all that its routes share.

The application takes their routes as they are. `include_router` would build every route's schemas a second time, and
hold up the first request for about a second.
"""

from typing import Any

from fastapi import APIRouter, Depends

from hermes_agent.gateway import errors, parameters

_REFUSAL = {"default": {"model": errors.Failure, "description": "The request was not taken."}}


def new(prefix: str = "", *, checks_query: bool = True, **options: Any) -> APIRouter:
    """A router under /v1. The `options` are those of APIRouter."""
    options["responses"] = _REFUSAL | options.get("responses", {})
    checks = [Depends(parameters.check)] if checks_query else []
    return APIRouter(
        prefix=f"/v1{prefix}", dependencies=checks, generate_unique_id_function=lambda route: route.name, **options
    )
