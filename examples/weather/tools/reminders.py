"""A tool with an effect: it adds a line to a file. Nothing rings at the time."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import Field

from hermes_tools import ToolContext, tool

# A tool server's working folder is the project folder.
REMINDERS = Path(".hermes/reminders.jsonl")


@tool(effect="write", tags=["calendar"])
def set_reminder(
    time: Annotated[str, Field(pattern="^([01][0-9]|2[0-3]):[0-5][0-9]$")],
    text: Annotated[str, Field(min_length=1)],
    context: ToolContext,
) -> dict[str, str]:
    """Set a reminder.

    Args:
        time: The time of day, as HH:MM.
        text: What the reminder says. For the weather, copy the forecast that get_weather gave.
    """
    reminder = {"time": time, "text": text, "user": context.user, "run_id": context.run_id}
    REMINDERS.parent.mkdir(mode=0o700, exist_ok=True)
    with REMINDERS.open("a", encoding="utf-8") as file:
        file.write(json.dumps(reminder, ensure_ascii=False) + "\n")
    return {"time": time, "text": text}
