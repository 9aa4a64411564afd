import base64
import hmac
import json
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.hermes_tools.calls import failure, result


async def test_plain_json_is_signed_and_passes_data_on(serving, site):
    hook = site(lambda exchange: exchange.send(200, b""))
    call = await serving(webhook={"url": hook.url, "secret": "sesame"})
    assert result(await call("send", text="你好", data={"a": [1]})) == "Sent."
    ((_, headers, body),) = hook.seen
    assert json.loads(body) == {"text": "你好", "data": {"a": [1]}}
    signed = headers["X-Hermes-Timestamp"].encode() + b"." + body
    assert headers["X-Hermes-Signature"] == "sha256=" + hmac.new(b"sesame", signed, "sha256").hexdigest()


async def test_slack_gets_no_mention(serving, site):
    hook = site(lambda exchange: exchange.send(200, "ok"))
    result(await (await serving(webhook={"url": hook.url, "format": "slack"}))("send", text="<!channel> & @here"))
    message = json.loads(hook.seen[0][2])
    assert message.pop("text") == "&lt;!channel&gt; &amp; @here"
    assert message == {"mrkdwn": False, "link_names": False, "unfurl_links": False, "unfurl_media": False}


async def test_dingtalk_is_signed_and_its_refusal_is_an_error(serving, site):
    answers = [{"errcode": 0, "errmsg": "ok"}, {"errcode": 310000, "errmsg": "sign not match"}, "<html>"]
    hook = site(lambda exchange: exchange.send(200, answers.pop(0)))
    call = await serving(webhook={"url": f"{hook.url}/send?access_token=abc", "format": "dingtalk", "secret": "SEC1"})
    result(await call("send", text="@all"))
    path, _, body = hook.seen[0]
    query = dict(parse_qsl(urlsplit(path).query))
    digest = hmac.new(b"SEC1", f"{query['timestamp']}\nSEC1".encode(), "sha256").digest()
    assert (query["access_token"], len(query["timestamp"]), base64.b64decode(query["sign"])) == ("abc", 13, digest)
    assert json.loads(body) == {"msgtype": "text", "text": {"content": "@all"}, "at": {"isAtAll": False}}
    assert failure(await call("send", text="a")) == ("error", "DingTalk refused the message (310000: sign not match).")
    assert failure(await call("send", text="a"))[0] == "outcome_unknown"


@pytest.mark.parametrize("end", [404, 502, 503, 504, "hang up", "silence"])
async def test_a_failure_is_sent_once_and_hides_the_url(serving, site, caplog, end):
    def answer(exchange):
        if isinstance(end, int):
            exchange.send(end, f"Cannot POST {exchange.path}")
        elif end == "silence":
            over.wait()
        exchange.close_connection = True

    over, hook = threading.Event(), site(answer)
    call = await serving(webhook={"url": f"{hook.url}/services/opensesame"}, timeout=1 if end == "silence" else 30)
    status, error = failure(await call("send", text="a"))
    over.set()
    assert (status, len(hook.seen)) == ("error" if end == 404 else "outcome_unknown", 1)
    assert "opensesame" not in error + caplog.text
