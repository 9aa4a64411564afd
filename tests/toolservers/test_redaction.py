import pytest

from hermes_agent.toolservers.redaction import Redactor


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("GITHUB_PAT", "open-sesame", "open-sesame"),
        ("MAXMIND_KEY", "open-sesame", "open-sesame"),
        ("MYSQL_PWD", "open/sesame", "open%2Fsesame"),
        ("Authorization", "Bearer open-sesame", "open-sesame"),
        ("DATABASE_URL", "postgres://ana:open%20sesame@db/shop", "open sesame"),
        ("DSN", "host=db password=open-sesame", "open-sesame"),
        ("url", "https://wiki.example/mcp?a=1&api_key=open-sesame", "open-sesame"),
        ("EXTRA", '{"Authorization": "Bearer open-sesame"}', "open-sesame"),
        ("CHAT", "https://chat.example/hooks/a1b2c3d4e5f6g7h8i9", "a1b2c3d4e5f6g7h8i9"),
        ("", "--token=open-sesame", "open-sesame"),
    ],
)
def test_a_secret_is_found_by_its_name_or_form(name, value, secret):
    assert Redactor([(name, value)]).hidden({"said": [f"<{secret}>"]}) == {"said": ["<***>"]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKEN", "none"),
        ("NODE_ENV", "production"),
        ("AUTH_MODE", "oauth2"),
        ("GIT_AUTHOR", "Ada Lovelace"),
        ("MAX_TOKENS", "100000"),
        ("SSH_KEY_PATH", "/home/ada/key"),
        ("KEYCLOAK_URL", "http://keycloak:8080/realms/shop"),
        ("SPACE_ID", "a1b2c3d4e5f6g7h8i9"),
    ],
)
def test_a_short_or_harmless_value_stays(name, value):
    assert Redactor([(name, value)]).hidden([value, 100000, None]) == [value, 100000, None]


def test_a_secret_that_comes_back_as_a_number_is_hidden():
    assert Redactor([("PASSCODE", "314159")]).hidden([314159, 3141592]) == ["***", 3141592]
