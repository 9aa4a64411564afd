"""config.yaml, config.d and .env as people save them, and what else may stand in their place."""

import os

import pytest

from hermes_agent.config import Config, ConfigError, document, envfile

FILES = [".env", "config.yaml", "config.d/a.yaml"]


@pytest.fixture
def env(tmp_path):
    def read(text):
        (tmp_path / ".env").write_bytes(text.encode())
        return envfile.read(tmp_path / ".env")

    return read


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("\ufeff# a comment\r\n\r\nexport A=1\r\n", "1"),
        ("\tA\t= p#a$$w$HOME # a comment", "p#a$$w$HOME"),
        ("A='p${HOME} #C:\\new'", "p${HOME} #C:\\new"),
        ('A="one\r\ntwo\u2028"', "one\ntwo\u2028"),
        ("B=1\nA=${B}${NOT_SET:-2}", "12"),
    ],
)
def test_a_variable_is_read_as_meant(env, caplog, text, value):
    assert env(text)["A"] == value
    assert not caplog.text


@pytest.mark.parametrize("line", ['A="secret', "A: secret", "set A=secret", '$env:A="secret"', "secret", "\ufeffA=1"])
def test_a_line_that_would_be_lost_is_named_and_not_quoted(env, line):
    with pytest.raises(ConfigError, match=r"\.env:4: not NAME=value") as refusal:
        env(f"B=1\n\n\n{line}\nC=2\n")
    assert "secret" not in str(refusal.value)


def test_a_reference_that_is_not_set_draws_one_warning(env, caplog):
    assert env("A=p${secret}w") == env("A=p${secret}w") == {"A": "pw"}
    (warning,) = caplog.messages
    assert ".env:1: " in warning and "secret" not in warning


def test_expansion_is_bounded(env):
    with pytest.raises(ConfigError, match="over the limit of 128 KiB"):
        env("A=x\n" + "A=${A}${A}\n" * 20)


def test_a_virtual_environment_may_be_called_dotenv(tmp_path):
    (tmp_path / ".env").mkdir()
    assert envfile.read(tmp_path / ".env") == {}


@pytest.mark.parametrize("name", [*FILES, "config.d"])
def test_a_broken_link_never_means_no_policy(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).symlink_to("moved")
    with pytest.raises(ConfigError, match=f"{name}, a link to moved: No such file"):
        Config(tmp_path)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("make", "cause"), [(os.mkfifo, "is a pipe"), (lambda path: path.symlink_to("/dev/zero"), "over the limit")]
)
def test_a_file_with_no_end_is_refused(tmp_path, name, make, cause):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    make(tmp_path / name)
    with pytest.raises(ConfigError, match=cause):
        Config(tmp_path)


def test_parsing_stops_at_the_limit_of_values(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "MAX_VALUES", 10)
    (tmp_path / "config.yaml").write_text("[" + "a, " * 20 + "\nnever closed")
    with pytest.raises(ConfigError, match=r"yaml:\d: .*over the limit of 10 values"):
        Config(tmp_path)


def test_a_no_break_space_is_named(tmp_path):
    (tmp_path / "config.yaml").write_text("timezone:\xa0UTC\ndefault_policy: deny\n", encoding="utf-8")
    with pytest.raises(ConfigError, match="no-break space"):
        Config(tmp_path)
