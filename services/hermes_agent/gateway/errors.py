"""Failures as HTTP responses."""

from dataclasses import dataclass
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hermes_agent.client import HermesError
from hermes_agent.gateway.bodies import Json
from hermes_agent.mesh import refusals

_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "OUT_OF_RANGE": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ABORTED": 409,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNIMPLEMENTED": 501,
    "UNAVAILABLE": 503,
    "CANCELLED": 503,
    "DEADLINE_EXCEEDED": 504,
}
OPENAI_PATHS = ("/v1/chat/", "/v1/models")
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 424: "server_error", 429: "rate_limit_error"}


@dataclass
class Problem:
    """Why a request was not taken. `code` is the name of a gRPC status."""

    message: str
    code: str


@dataclass
class Failure:
    error: Problem


class Refusal(HermesError):
    """An error that the gateway itself raises. `status` replaces the HTTP status that follows from `code`."""

    def __init__(self, message: str, code: str = "INVALID_ARGUMENT", *, status: int | None = None) -> None:
        super().__init__(message, code)
        self.status = status


def plain(error: HermesError) -> Failure:
    return Failure(Problem(str(error), error.code))


def as_openai(error: HermesError) -> dict[str, object]:
    status = _status(error)
    kind = _OPENAI_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}


def response(path: str, error: HermesError) -> Response:
    status = _status(error)
    headers = {"www-authenticate": "Bearer"} if status == 401 else {}
    if error.retry_after:
        headers["retry-after"] = str(error.retry_after)
    if error.budget:
        headers[refusals.BUDGET] = quote(error.budget)
    if path.startswith(OPENAI_PATHS):
        return Json(as_openai(error), status, headers | {"x-should-retry": "false"})
    return Json(plain(error), status, headers)


def handle(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        return response(request.url.path, _public(request, error))

    for kind in (HermesError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, answer)


def _status(error: HermesError) -> int:
    return (isinstance(error, Refusal) and error.status) or _STATUSES.get(error.code, 500)


def _public(request: Request, error: Exception) -> HermesError:
    if isinstance(error, HermesError):
        return error
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        part, *place = map(str, fault["loc"])
        where = f"`{'.'.join(place)[:256]}` in the {part}" if place else f"The {part}"
        return Refusal(f"{where} is not valid: {fault['msg']}.")
    if isinstance(error, HTTPException):
        message = f"{error.detail}: {request.method} {request.url.path[:256]}. /openapi.json lists the routes."
        return Refusal(
            message, "NOT_FOUND" if error.status_code == 404 else "INVALID_ARGUMENT", status=error.status_code
        )
    return Refusal("The gateway failed. Its log says why.", "INTERNAL")
