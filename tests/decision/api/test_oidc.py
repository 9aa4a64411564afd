"""JWTs from an issuer on loopback, with real keys."""

import json
import time
from contextlib import closing

import grpc
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from hermes_agent import HermesError
from hermes_agent.config import Config, ConfigError
from hermes_agent.mesh.proto.v1 import decision_pb2, decision_pb2_grpc
from hermes_tools import ToolContext, tool
from tests.support.waiting import eventually_async
from tests.support.web import WebServer

KEYS = {
    "old": ("RS256", rsa.generate_private_key(65537, 2048)),
    "new": ("ES256", ec.generate_private_key(ec.SECP256R1())),
}


@tool(effect="read")
def whoami(context: ToolContext):
    return [context.user, *context.roles]


class Issuer:
    def __init__(self):
        self.published, self.fetches, self.away = ["old"], 0, False
        self._web = WebServer(self._answer)
        self.url, self.close = self._web.url, self._web.close

    def sign(self, name="old", kid=None, **claims):
        claims = {"iss": self.url, "aud": "hermes", "exp": time.time() + 600, "sub": "ana", **claims}
        algorithm, key = KEYS[name]
        return jwt.encode({k: v for k, v in claims.items() if v is not None}, key, algorithm, {"kid": kid or name})

    def _answer(self, exchange):
        if self.away:
            return exchange.send(503, b"")
        if exchange.path == "/.well-known/openid-configuration":
            return exchange.send(200, json.dumps({"issuer": self.url, "jwks_uri": f"{self.url}/keys"}).encode())
        self.fetches += 1
        return exchange.send(200, json.dumps({"keys": [_public(name) for name in self.published]}).encode())


def _public(name):
    algorithm, key = KEYS[name]
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | {"kid": name}


@pytest.fixture
def issuer(monkeypatch):
    monkeypatch.setattr("hermes_agent.decision.api.oidc.PAUSE_SECONDS", 0.01)
    with closing(Issuer()) as running:
        yield running


@pytest.fixture
def start(routing, issuer):
    async def start(**settings):
        router = await routing.start_all(
            whoami, auth={"oidc": {"issuer": issuer.url, "audience": "hermes", **settings}}
        )

        async def who(token, **named):
            try:
                return (await routing.caller(router, token).call_tool("whoami", **named)).result
            except HermesError as error:
                assert token not in str(error)
                return f"{error.code}: {error}"

        return who

    return start


async def test_a_bad_token_is_refused_with_its_reason(start, issuer):
    who = await start()
    claims = jwt.decode(issuer.sign(), options={"verify_signature": False})
    reasons = {
        issuer.sign(exp=time.time() - 3600): "has expired",
        issuer.sign(exp=None): "has no `exp` claim",
        issuer.sign(nbf=time.time() + 3600): "is not valid yet",
        issuer.sign(aud="other"): "is for another audience",
        issuer.sign(iss=issuer.url + "/other"): "is from another issuer",
        issuer.sign(sub=None): "has no user's name in its `sub` claim",
        issuer.sign("new", kid="old"): "is not signed by any of the issuer's keys",
        issuer.sign()[:-8] + "AAAAAAAA": "is not signed by any of the issuer's keys",
        jwt.encode(claims, None, "none"): "is not signed with a public-key algorithm",
        jwt.encode(claims, _public("old")["n"], "HS256", {"kid": "old"}): "is not signed with a public-key algorithm",
        "not.a.token": "is not a JWT",
    }
    assert [await who(token) for token in reasons] == [f"UNAUTHENTICATED: The token {r}." for r in reasons.values()]
    assert await who(issuer.sign(roles=["ops"], aud=["other", "hermes"])) == ["ana", "ops"]


async def test_claims_are_configurable_and_a_backend_can_act_for_users(start, issuer):
    act_as = {"shop@corp.example": {"users": ["customer-*"]}}
    who = await start(user_claim="email", roles_claim="realm_access.roles", act_as=act_as)
    many = [f"group-with-a-long-name-{number}" for number in range(400)]
    token = issuer.sign(email="a@corp.example", email_verified=True, realm_access={"roles": many})
    assert await who(token) == ["a@corp.example", *many]
    for verified in (False, "false", None, "no", 1):
        assert "not verified" in await who(issuer.sign(email="a@corp.example", email_verified=verified))
    assert await who(issuer.sign(email="shop@corp.example", email_verified="true"), user="customer-1") == ["customer-1"]


async def test_a_token_must_have_each_required_claim(start, issuer):
    who = await start(require={"hd": "corp.example", "groups": ["ops", "dev"], "org.id": 7, "staff": True})
    good = {"hd": "corp.example", "groups": ["sales", "dev"], "org": {"id": 7}, "staff": True}
    assert await who(issuer.sign(**good)) == await who(issuer.sign(**good | {"groups": "ops"})) == ["ana"]
    for bad in ({"hd": None}, {"hd": "corp"}, {"hd": {"corp.example": 1}}, {"groups": []}, {"org": 7}, {"staff": 1}):
        assert "claim that this service requires" in await who(issuer.sign(**good | bad))


async def test_a_required_address_must_be_verified(start, issuer):
    who = await start(require={"email": ["a@corp.example"]})
    assert "not verified" in await who(issuer.sign(email="a@corp.example"))
    assert await who(issuer.sign(email="a@corp.example", email_verified=True)) == ["ana"]


@pytest.mark.parametrize(
    "url",
    [
        "https://accounts.google.com",
        "https://Accounts.Google.com:443/",
        "https://login.microsoftonline.com/common/v2.0",
        "https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0",
        "https://appleid.apple.com",
        "https://token.actions.githubusercontent.com",
        "https://gitlab.com",
        "https://securetoken.google.com/shop",
        "https://cognito-identity.amazonaws.com",
    ],
)
def test_an_issuer_that_serves_everyone_needs_a_required_claim(project, url):
    """Only the config is read, so no issuer is contacted."""
    for require in ({}, {"email_verified": True}):
        project.configure(auth={"oidc": {"issuer": url, "audience": "hermes", "require": require}})
        with pytest.raises(ConfigError, match=r"`auth\.oidc` needs `require`"):
            Config(project.path)
    project.configure(auth={"oidc": {"issuer": url, "audience": "hermes", "require": {"sub": "7"}}})
    assert Config(project.path).auth("oidc").oidc.require == {"sub": ("7",)}


async def test_a_stream_ends_when_its_token_expires(routing, issuer, monkeypatch):
    monkeypatch.setattr("hermes_agent.decision.api.authentication.RECHECK_SECONDS", 0.02)
    monkeypatch.setattr("hermes_agent.decision.api.oidc.LEEWAY_SECONDS", 3600)
    router = await routing.start_all(auth={"oidc": {"issuer": issuer.url, "audience": "hermes"}})
    async with grpc.aio.insecure_channel(router.front) as channel:
        stream = decision_pb2_grpc.DecisionServiceStub(channel).WatchRuns(
            decision_pb2.WatchRunsRequest(),
            metadata=[("authorization", f"Bearer {issuer.sign(exp=time.time() - 60)}")],
            timeout=30,
        )
        await stream.initial_metadata()
        assert not stream.done()
        monkeypatch.setattr("hermes_agent.decision.api.oidc.LEEWAY_SECONDS", 0)
        assert (await stream.code(), await stream.details()) == (
            grpc.StatusCode.UNAUTHENTICATED,
            "The token has expired.",
        )


async def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(start, issuer, monkeypatch):
    who = await start()
    assert [await who(issuer.sign()) for _ in range(3)] == [["ana"]] * 3
    assert issuer.fetches == 1
    issuer.published = ["old", "new"]
    assert await who(issuer.sign("new")) == ["ana"]
    issuer.published = ["new"]
    monkeypatch.setattr("hermes_agent.decision.api.oidc.FRESH_SECONDS", 0)

    async def refused():
        return "UNAUTHENTICATED" in await who(issuer.sign("old"))

    await eventually_async(refused)


async def test_known_keys_outlast_the_issuers_outage(start, issuer, monkeypatch):
    who = await start()
    assert await who(issuer.sign()) == ["ana"]
    issuer.away = True
    monkeypatch.setattr("hermes_agent.decision.api.oidc.FRESH_SECONDS", 0)
    assert (await who(issuer.sign("new"))).startswith("UNAVAILABLE")
    assert await who(issuer.sign()) == ["ana"]


async def test_the_first_request_after_a_quiet_spell_meets_the_current_keys(start, issuer, monkeypatch):
    who = await start()
    assert await who(issuer.sign()) == ["ana"]
    monkeypatch.setattr("hermes_agent.decision.api.oidc.IDLE_SECONDS", 0)
    issuer.away = True
    assert await who(issuer.sign()) == ["ana"]
    issuer.away, issuer.published = False, ["new"]
    assert "UNAUTHENTICATED" in await who(issuer.sign())
