"""The clouds' real libraries, against stand-ins on loopback for the model and for the service that gives credentials.

No real cloud is involved. Every credential is made up here, and a connection to any other address fails the test.
"""

import asyncio
import base64
import hashlib
import hmac
import json
import os
import re
import socket
import struct
import time
import zlib
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, quote

import jwt
import pytest
from aiohttp import web
from anthropic._cloud_clients.aws._auth import _get_session
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Block, Message, Request
from hermes_agent.decision.models import clients
from hermes_agent.decision.models.adapter import connect
from hermes_agent.decision.models.connection import Connection
from hermes_agent.decision.models.errors import ModelError
from tests.support import conversations
from tests.support.web_server import serving

EVENT = {"type": "message_stop"}
AWS_STREAM = "application/vnd.amazon.eventstream"
ARN = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/p"


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    for name in list(os.environ):
        if re.match("AWS_|AZURE_|GOOGLE_|GCLOUD_|CLOUD_|IDENTITY_|MSI_|.*_PROXY$", name.upper()):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, str(tmp_path / name))
    others, resolve = [], socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host != "127.0.0.1":
            others.append(host)
            raise OSError("Tests stay on loopback.")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    _get_session.cache_clear()
    yield
    assert others == []


async def ask(times=1, **settings):
    connection, taken = Connection(made := ModelSettings(**{"name": "m", "api": "anthropic"} | settings)), []
    path = "/messages" if made.api == "anthropic" else "/responses"
    try:
        for _ in range(times):
            await connection.stream(path, json.dumps({"model": made.name, "stream": True}).encode(), taken.append)
    finally:
        await connection.close()
    return taken


async def failure(**settings):
    with pytest.raises(ModelError) as caught:
        await ask(**settings)
    return caught.value


async def sse(request):
    return web.Response(text=f"data: {json.dumps(EVENT)}\n\n", content_type="text/event-stream")


def aws_message(payload, **headers):
    """Returns one message in AWS's binary framing."""
    pairs = [(f":{name.replace('_', '-')}".encode(), value.encode()) for name, value in headers.items()]
    head = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value for name, value in pairs)
    body = json.dumps(payload).encode()
    message = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message += struct.pack(">I", zlib.crc32(message)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def aws_stream(payload, **headers):
    async def answer(request):
        return web.Response(body=aws_message(payload, **headers), content_type=AWS_STREAM)

    return answer


BEDROCK = aws_stream(
    {"bytes": base64.b64encode(json.dumps(EVENT).encode()).decode()}, message_type="event", event_type="chunk"
)


def signer(request, secret):
    """Checks a Signature Version 4 against what arrived, and returns its key's id, region and service."""
    pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    key_id, scope, names, signature = re.fullmatch(pattern, request.headers["authorization"]).groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = ["POST", quote(request.target), "", headers, names, hashlib.sha256(request.body).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    assert key.hex() == signature
    return key_id, *scope.split("/")[1:3]


def issuing(fields):
    """A token service whose first token is about to expire. It needs the event loop to be free."""
    given = []

    async def answer(request):
        given.append(1)
        return web.json_response(fields(len(given), 60 if len(given) == 1 else 7200))

    return serving(answer)


async def test_bedrock_requests_are_signed_with_credentials_that_are_renewed(monkeypatch):
    def role(number, seconds):
        ends = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
        return {"AccessKeyId": f"ID{number}", "SecretAccessKey": f"s{number}", "Token": "t", "Expiration": ends}

    async with issuing(role) as tokens, serving(BEDROCK) as server:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", tokens.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "for-another")
        assert await ask(3, platform="bedrock", region="eu-west-1", name=ARN, base_url=server.url) == [EVENT] * 3
    last = server.seen[-1]
    assert (signer(last, "s2"), len(tokens.seen)) == (("ID2", "eu-west-1", "bedrock"), 2)
    assert last.target == f"/model/{quote(ARN, safe=':')}/invoke-with-response-stream"
    assert json.loads(last.body).keys() == {"anthropic_version"}
    assert "for-another" not in str(last.headers)


async def test_the_adapters_own_request_and_reply_pass_through_bedrock():
    whole = {"type": "message", "content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn"}
    chunk = {"bytes": base64.b64encode(json.dumps(whole).encode()).decode()}
    async with serving(aws_stream(chunk, message_type="event", event_type="chunk")) as server:
        where = {"platform": "bedrock", "region": "us-east-1", "base_url": server.url}
        adapter = connect(ModelSettings(api="anthropic", name="m", api_key="our-key", **where))
        reply = await adapter.send(adapter.encode(conversations.request(), frozenset()), lambda _: None)
        await adapter.close()
    assert (reply.text, server.seen[0].target) == ("Hi.", "/model/m/invoke-with-response-stream")
    assert json.loads(server.seen[0].body).keys() == {"anthropic_version", "max_tokens", "tools", "system", "messages"}


async def test_bedrock_takes_an_api_key_and_the_environments_region_and_url(monkeypatch):
    async with serving(BEDROCK) as server:
        monkeypatch.setenv("AWS_REGION", "us-east-1")
        monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", server.url)
        assert await ask(platform="bedrock", api_key="our-key") == [EVENT]
    assert server.seen[0].headers["authorization"] == "Bearer our-key"


@pytest.mark.parametrize(
    ("name", "kind"), [("throttlingException", "429"), ("modelStreamErrorException", "stream_error")]
)
async def test_an_error_in_bedrocks_stream_is_tried_again(name, kind):
    async with serving(aws_stream({"message": "Later."}, message_type="exception", exception_type=name)) as server:
        error = await failure(platform="bedrock", region="r", api_key="k", base_url=server.url)
    assert (error.kind, error.transient, "Later." in str(error)) == (kind, True, True)


async def test_a_session_token_that_bedrock_quotes_is_hidden(monkeypatch):
    async def mismatch(request):
        words = f"The signature does not match. Expected x:{request.headers['x-amz-security-token']} here."
        return web.json_response({"message": words}, status=403)

    async def role(request):
        ends = (datetime.now(UTC) + timedelta(hours=2)).isoformat()
        return web.json_response({"AccessKeyId": "ID", "SecretAccessKey": "s", "Token": "hush" * 9, "Expiration": ends})

    async with serving(role) as tokens, serving(mismatch) as server:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", tokens.url)
        said = str(await failure(platform="bedrock", region="r", base_url=server.url))
    assert said == "denied access (HTTP 403: The signature does not match. Expected *** here.)."


def service_account(token_url):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {"type": "service_account", "project_id": "shop", "client_email": "a@shop.test", "token_uri": token_url}
    with open(os.environ["GOOGLE_APPLICATION_CREDENTIALS"], "w") as file:
        json.dump(account | {"private_key": pem.decode()}, file)
    return key.public_key()


async def test_vertex_requests_carry_a_token_that_is_renewed():
    def token(number, seconds):
        return {"access_token": f"token-{number}", "expires_in": seconds}

    async with issuing(token) as tokens, serving(sse) as server:
        key = service_account(tokens.url)
        assert await ask(3, platform="vertex", region="global", base_url=server.url) == [EVENT] * 3
    assert [each.headers["authorization"] for each in server.seen] == [f"Bearer token-{n}" for n in (1, 2, 2)]
    assert server.seen[0].target == "/v1/projects/shop/locations/global/publishers/anthropic/models/m:streamRawPredict"
    assert json.loads(server.seen[0].body).keys() == {"anthropic_version", "stream"}
    (assertion,) = parse_qs(tokens.seen[0].body.decode())["assertion"]
    assert jwt.decode(assertion, key, ["RS256"], options={"verify_aud": False})["iss"] == "a@shop.test"


async def test_a_token_service_that_refuses_is_named_as_the_cause():
    async def revoked(request):
        return web.json_response({"error": "invalid_grant", "error_description": "Revoked."}, status=400)

    async with serving(revoked) as tokens, serving(sse) as server:
        service_account(tokens.url)
        error = await failure(platform="vertex", region="global", base_url=server.url)
    assert re.search("credentials for vertex.*Revoked", str(error))
    assert (error.transient, error.is_outage, server.seen) == (False, True, [])


async def test_azure_requests_carry_a_token_that_is_renewed(monkeypatch):
    def token(number, seconds):
        return {"access_token": f"token-{number}", "expires_on": int(time.time()) + seconds, "token_type": "Bearer"}

    async with issuing(token) as tokens, serving(sse) as server:
        monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
        monkeypatch.setenv("IDENTITY_ENDPOINT", tokens.url)
        monkeypatch.setenv("IDENTITY_HEADER", "made-up")
        monkeypatch.setenv("OPENAI_API_KEY", "for-another")
        await ask(3, api="responses", platform="azure", base_url=server.url)
        await ask(api="responses", platform="azure", base_url=f"{server.url}/openai/v1/", api_key="our-key")
    sent = [each.headers["authorization"].removeprefix("Bearer ") for each in server.seen]
    assert sent == ["token-1", "token-2", "token-2", "our-key"]
    assert {each.target for each in server.seen} == {"/openai/v1/responses"}
    assert "cognitiveservices.azure.com" in tokens.seen[0].target


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"platform": "bedrock"}, "Set `region`"),
        ({"platform": "bedrock", "region": "r"}, "Could not resolve AWS credentials"),
        ({"platform": "vertex"}, "Set `region`"),
        ({"platform": "vertex", "region": "r"}, "was not found"),
        ({"platform": "vertex", "region": "r", "api_key": "k"}, "Set GOOGLE_CLOUD_PROJECT"),
    ],
)
async def test_what_a_platform_lacks_is_named(settings, cause):
    async with serving(sse) as server:
        assert cause in str(await failure(base_url=server.url, **settings))
    assert server.seen == []


@pytest.mark.parametrize(
    ("platform", "host"),
    [("bedrock", "bedrock-runtime.r.amazonaws.com"), ("vertex", "r-aiplatform.googleapis.com")],
)
async def test_a_platforms_url_follows_from_the_region(monkeypatch, platform, host):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    settings = ModelSettings(api="anthropic", platform=platform, region="r", name="m", api_key="k")
    async with await asyncio.to_thread(clients.make, settings, "") as client:  # It sends nothing.
        assert (client.base_url.scheme, client.base_url.host) == ("https", host)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"platform": "bedrock"}, "needs `api: anthropic`"),
        ({"platform": "azure", "api": "anthropic"}, "needs `api: responses` or `api: chat`"),
        ({"platform": "azure", "api": "chat"}, "base_url"),
        ({"api": "anthropic", "region": "r"}, "only for `platform: bedrock`"),
        ({"api": "responses", "extra_body": {"input": []}}, "`input` in `extra_body`"),
        ({"api_key": "for-a-local-server"}, "base_url"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(settings, problem):
    with pytest.raises(ValueError, match=problem):
        ModelSettings(name="m", **settings)


async def test_the_adapters_whole_request_fits_bedrock():
    def frame(event):
        chunk = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
        return aws_message(chunk, message_type="event", event_type="chunk")

    async def answer(request):
        events = [
            {"type": "message_start", "message": {"usage": {"input_tokens": 7}}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi."}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
            EVENT,
        ]
        return web.Response(body=b"".join(map(frame, events)), content_type=AWS_STREAM)

    async with serving(answer) as server:
        given = {"platform": "bedrock", "region": "r", "api_key": "k", "headers": {"anthropic-beta": "b"}}
        adapter = connect(ModelSettings(api="anthropic", name="m", base_url=server.url, **given))
        reply = await adapter.send(adapter.encode(Request([Block(Message.user("Go."))]), frozenset()), len)
        await adapter.close()
    sent = json.loads(server.seen[0].body)
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("Hi.", 7, 2)
    assert ("b" in sent["anthropic_beta"], sent.keys() & {"model", "stream"}) == (True, set())
