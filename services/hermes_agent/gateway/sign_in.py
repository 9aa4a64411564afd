"""The routes of sign-in. A program holds `pending` and `login` itself, and a browser has them in cookies."""

from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Request, Response
from pydantic import Field

from hermes_agent.client import AsyncClient, HermesError
from hermes_agent.client.sign_in import DeviceCode, DeviceProgress, Redirect, SignedIn, SignedOut, SignInOffer
from hermes_agent.gateway import errors, routers
from hermes_agent.gateway.bodies import Body, Json
from hermes_agent.gateway.callers import metadata_of
from hermes_agent.gateway.errors import Refusal
from hermes_agent.gateway.sign_in_cookies import Cookies

router = routers.new("/sign-in", tags=["sign-in"])


async def _client(request: Request) -> AsyncClient:
    client: AsyncClient = request.app.state.client
    return client.with_token(None, metadata_of(request, ""))


async def _cookies(request: Request) -> Cookies:
    return Cookies(request)


Stranger = Annotated[AsyncClient, Depends(_client)]
Jar = Annotated[Cookies, Depends(_cookies)]
Held = Annotated[str, Field(description="What an earlier step gave. A browser leaves it out.")]


class BeginSignInBody(Body):
    redirect_uri: str = Field(description="The console's /oauth/callback, or a URL on loopback.")


class FinishSignInBody(Body):
    pending: Held = ""
    state: str
    code: str = ""
    iss: str = ""
    error: str = ""
    error_description: str = ""


class PollBody(Body):
    pending: str


class LoginBody(Body):
    login: Held = ""


@router.get("", response_model=SignInOffer)
async def get_sign_in(client: Stranger) -> Response:
    """Whether users can sign in through this mesh."""
    return Json(await client.get_sign_in())


@router.post("/begin", response_model=Redirect)
async def begin_sign_in(body: BeginSignInBody, client: Stranger, cookies: Jar) -> Response:
    """The provider's page to send the browser to."""
    begun = await client.begin_sign_in(body.redirect_uri)
    if not cookies.is_browser:
        return Json(begun)
    cookies.keep_pending(response := Json(replace(begun, pending="")), begun.state, begun.pending)
    return response


@router.post("/finish", response_model=SignedIn)
async def finish_sign_in(body: FinishSignInBody, client: Stranger, cookies: Jar) -> Response:
    """Trades the query that the browser came back with for a token."""
    query = body.model_dump(exclude={"pending"})
    pending = cookies.pending(body.state) if cookies.is_browser else body.pending
    response = _signed_in(await client.finish_sign_in(pending, **query), cookies)
    cookies.drop_pending(response, body.state)
    return response


@router.post("/renew", response_model=SignedIn)
async def renew_sign_in(client: Stranger, cookies: Jar, body: LoginBody | None = None) -> Response:
    """A new token. A 401 means that the user must sign in again, and a 503 that the provider is away."""
    try:
        return _signed_in(await client.renew_sign_in(_login(body, cookies)), cookies)
    except HermesError as error:
        if error.code not in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
            raise
        cookies.keep_login(response := errors.response("", error), "")
        return response


@router.post("/end", response_model=SignedOut)
async def sign_out(client: Stranger, cookies: Jar, body: LoginBody | None = None) -> Response:
    """Revokes the login. A browser's cookie is dropped even if that fails."""
    try:
        response: Response = Json(await client.sign_out(_login(body, cookies)))
    except HermesError as error:
        response = errors.response("", error)
    cookies.keep_login(response, "")
    return response


@router.post("/device", response_model=DeviceCode)
async def begin_device_sign_in(client: Stranger, cookies: Jar) -> Response:
    """A code for the user to enter at the provider, on any device."""
    _refuse_browser(cookies)
    return Json(await client.begin_device_sign_in())


@router.post("/device/poll", response_model=DeviceProgress)
async def poll_device_sign_in(body: PollBody, client: Stranger, cookies: Jar) -> Response:
    """Asks once whether the user has entered the code."""
    _refuse_browser(cookies)
    return Json(await client.poll_device_sign_in(body.pending))


def _login(body: LoginBody | None, cookies: Cookies) -> str:
    return body.login if body and not cookies.is_browser else cookies.login()


def _signed_in(signed_in: SignedIn, cookies: Cookies) -> Response:
    if not cookies.is_browser:
        return Json(signed_in)
    cookies.keep_login(response := Json(replace(signed_in, login="")), signed_in.login)
    return response


def _refuse_browser(cookies: Cookies) -> None:
    if cookies.is_browser:
        raise Refusal("A browser signs in by redirect, so that no script sees its refresh token.", "PERMISSION_DENIED")
