"""`hermes init`."""

import shlex
from pathlib import Path

from hermes_wire.errors import SetupError

_FILES = {
    "config.yaml": """\
# The model comes from LLM_BASE_URL, LLM_MODEL and LLM_API_KEY: see .env.example.
agents:
  default:
    instructions: You are a careful assistant. Use the tools for facts, and say so when you cannot do something.
    max_steps: 8

# Every rule that matches a tool must pass before a call of it runs.
tool_policies:
  - tools: [current_time]
    arguments:
      timezone: {pattern: "[A-Za-z0-9/_+-]+"}
""",
    "tools/clock.py": '''\
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from hermes_tools import ToolError, tool


@tool(effect="read")
def current_time(timezone: str = "UTC") -> dict:
    """The date and time now, in any time zone.

    Args:
        timezone: An IANA name, such as Asia/Tokyo or Europe/Paris.
    """
    if timezone not in available_timezones():
        raise ToolError(f"There is no time zone {timezone!r}. Use a name such as Asia/Tokyo.")
    now = datetime.now(ZoneInfo(timezone))
    return {"time": now.isoformat(timespec="seconds"), "weekday": f"{now:%A}", "timezone": timezone}
''',
    ".env.example": """\
# Copy this to .env, and name any OpenAI-compatible endpoint. These values suit Ollama.
LLM_BASE_URL=http://localhost:11434/v1
LLM_MODEL=qwen2.5:14b
LLM_API_KEY=none

# Send traces to Jaeger, or to any other OTLP collector.
# OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4317
""",
    ".gitignore": ".env\n.hermes/\n__pycache__/\n",
}


def create(folder: Path, *, quiet: bool) -> None:
    """Write a new project's files. One that is already there is never changed."""
    if (folder / "config.yaml").exists():
        raise SetupError(f"{folder / 'config.yaml'} exists, so this is a project already. Nothing was changed.")
    missing = [name for name in _FILES if not (folder / name).exists()]
    try:
        (folder / "tools").mkdir(parents=True, exist_ok=True)
        for name in missing:
            (folder / name).write_text(_FILES[name], encoding="utf-8")
    except OSError as error:
        raise SetupError(f"Cannot make {error.filename}: {error.strerror}.") from None
    if not quiet:
        print(f"Made {', '.join(missing)}. Next:\n")
        if folder.resolve() != Path.cwd():
            print(f"  cd {shlex.quote(str(folder))}")
        print('  cp .env.example .env    # then name your model in it\n  hermes run "What time is it in Tokyo?"')
