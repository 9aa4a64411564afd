"""The model that the LLM_* variables describe, for a project whose config names none."""

import os

import pydantic

from hermes_agent.config import validation_errors
from hermes_agent.config.document import ConfigError
from hermes_agent.config.sections import ModelSettings

_MODEL_VARIABLES = {
    "api": "LLM_API",
    "base_url": "LLM_BASE_URL",
    "name": "LLM_MODEL",
    "api_key": "LLM_API_KEY",
    "temperature": "LLM_TEMPERATURE",
    "context_window": "LLM_CONTEXT_WINDOW",
}
_NO_MODEL = """\
No model is set. Put these lines in .env, with the values of any OpenAI-compatible endpoint:

  LLM_BASE_URL=http://localhost:11434/v1
  LLM_MODEL=qwen2.5:14b
  LLM_API_KEY=none

Or name one under `models: default:` in config.yaml."""


def is_given() -> bool:
    return bool(os.environ.get("LLM_BASE_URL") or os.environ.get("LLM_MODEL"))


def from_environment() -> ModelSettings:
    given = {key: value for key, name in _MODEL_VARIABLES.items() if (value := os.environ.get(name, "").strip())}
    if not given.keys() & {"base_url", "name"}:
        raise ConfigError(_NO_MODEL)
    try:
        return ModelSettings.model_validate(given)
    except pydantic.ValidationError as error:
        (key, *_), problem = validation_errors.explain(error.errors()[0])
        raise ConfigError(f"{_MODEL_VARIABLES[str(key)]} {problem} Set it in the environment or in .env.") from None
