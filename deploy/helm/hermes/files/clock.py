from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from hermes_tools import ToolError, tool


@tool(effect="read")
def current_time(timezone: str = "UTC") -> dict:
    """The date and time now, in any time zone.

    Args:
        timezone: An IANA name, such as Asia/Tokyo.
    """
    if timezone not in available_timezones():
        raise ToolError(f"There is no time zone {timezone!r}. Use a name such as Asia/Tokyo.")
    return {"time": datetime.now(ZoneInfo(timezone)).isoformat(timespec="seconds"), "timezone": timezone}
