import re

import pytest

from hermes_agent.config import Config, ConfigError
from tests.support.manual import samples

SAMPLES = samples("models.md", "yaml")


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
def test_the_samples_load(project, monkeypatch, sample):
    for variable in re.findall(r"\$\{(\w+)\}", sample):
        monkeypatch.setenv(variable, "a-key")
    project.write("config.yaml", sample)
    config, names = Config(project.path), re.findall(r"^  (\w+):$", sample, re.MULTILINE)
    assert names
    for name in names:
        assert f"name: {config.model(name).name}\n" in sample
        assert set(config.fallbacks(name)) <= set(names)


def test_the_window_can_come_from_the_environment(project, model, monkeypatch):
    for name, value in (model.env | {"LLM_CONTEXT_WINDOW": "4096"}).items():
        monkeypatch.setenv(name, value)
    assert Config(project.path).model("default").context_window == 4096


@pytest.mark.parametrize(
    ("api", "url"), [("anthropic", "https://api.anthropic.com"), ("responses", "https://api.openai.com/v1")]
)
def test_the_api_can_come_from_the_environment_and_implies_the_url(project, monkeypatch, api, url):
    monkeypatch.setenv("LLM_MODEL", "m")
    with pytest.raises(ConfigError, match="LLM_BASE_URL is missing"):
        Config(project.path).model("default")
    monkeypatch.setenv("LLM_API", api)
    settings = Config(project.path).model("default")
    assert (settings.api, settings.url) == (api, url)
    monkeypatch.setenv("LLM_API", "claude")
    with pytest.raises(ConfigError, match="LLM_API must be 'chat', 'responses' or 'anthropic'"):
        Config(project.path).model("default")
