"""The model entry that `hermes init` writes for a provider whose key is in the environment."""

from collections.abc import Mapping
from typing import NamedTuple


class Provider(NamedTuple):
    """`url_variable` is where the provider's own clients look for another endpoint, to which the key then belongs."""

    key_variable: str
    api: str
    base_url: str
    model: str
    url_variable: str = ""

    def entry(self, environment: Mapping[str, str]) -> str:
        """Returns the config's `models` section. It names variables, and holds none of their values."""
        base_url = f"${{{self.url_variable}}}" if environment.get(self.url_variable, "").strip() else self.base_url
        return f"""\
models:
  default:
    api: {self.api}
    base_url: {base_url}
    name: {self.model}  # Any model of the provider's list will do.
    api_key: ${{{self.key_variable}}}
"""


PROVIDERS = (
    Provider("OPENAI_API_KEY", "responses", "https://api.openai.com/v1", "gpt-6.2-sol", "OPENAI_BASE_URL"),
    Provider("ANTHROPIC_API_KEY", "anthropic", "https://api.anthropic.com", "claude-opus-5-5", "ANTHROPIC_BASE_URL"),
    Provider("GEMINI_API_KEY", "chat", "https://generativelanguage.googleapis.com/v1beta/openai", "gemini-3.8-flash"),
    Provider("DEEPSEEK_API_KEY", "chat", "https://api.deepseek.com", "deepseek-flash"),
    Provider("DASHSCOPE_API_KEY", "chat", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "qwen-plus"),
    Provider("OPENROUTER_API_KEY", "chat", "https://openrouter.ai/api/v1", "openrouter/auto"),
)


def with_key(environment: Mapping[str, str]) -> Provider | None:
    """Returns the first provider whose key is set, unless the environment names a model already."""
    if environment.get("LLM_BASE_URL") or environment.get("LLM_MODEL"):
        return None
    return next((each for each in PROVIDERS if environment.get(each.key_variable, "").strip()), None)
