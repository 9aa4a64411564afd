import pytest

from hermes_wire.redact import printable, redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://ada:pw@db/crm", "postgres://***@db/crm"),
        ("postgres://ada:p/w@db/crm", "postgres://ada:***@db/crm"),
        ("url: '/v1/find?sig=abc&q=1' failed", "url: '/v1/find?***' failed"),
        ("Authorization: Bearer abcdefgh", "Authorization: Bearer ***"),
        ("authorization: bearer abc.def.ghi", "authorization: bearer ***"),
        ("Authorization: Basic YWRhOnB3MTIz", "Authorization: Basic ***"),
        ("Authorization: Token abc123def", "Authorization: Token ***"),
        ("X-Api-Key: abc123def", "X-Api-Key: ***"),
        ("password: hunter22", "password: ***"),
        ("host=db password=pw port=1", "host=db password=*** port=1"),
        ("password='two words' port=1", "password='***' port=1"),
        ('{"api_key": "a, b", "n": 1}', '{"api_key": "***", "n": 1}'),
    ],
)
def test_secrets_are_known_by_their_shape(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Basic authentication failed",
        "unknown key: favourite",
        "password: Field required",
        "http://127.0.0.1:8500/users/ada@example.test",
        "Which city? Say one.",
    ],
)
def test_plain_text_stays(text):
    assert redact(text) == text


def test_secrets_are_known_from_the_environment_and_the_caller(monkeypatch):
    settings = {"CRM_API_KEY": "swordfish", "DB_PASS": "swordfish-2", "SHORT_TOKEN": "none", "CITY": "Beijing"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert redact("swordfish swordfish-2 none Beijing marlin", "marlin") == "*** *** none Beijing ***"


def test_control_characters_are_spelt_out():
    assert printable("a\x1b[2J\u202e\tb\r\n北京") == "a\\x1b[2J\\u202e\tb\n北京"
