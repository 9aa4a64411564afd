"""A forecast tool on sample data. The figures are made up: a real tool would ask a weather service here."""

from typing import Any

from hermes_tools import ToolError, tool

# City: sky, degrees Celsius, relative humidity, hectopascals.
SAMPLES = {
    "Beijing": ("sunny", 12, 0.25, 1024),
    "London": ("fog", 7, 0.95, 1019),
    "New York": ("snow", -2, 0.70, 1008),
    "Shanghai": ("light rain", 17, 0.88, 1011),
    "Singapore": ("thunderstorms", 31, 0.84, 1007),
}


@tool(effect="read", tags=["weather"])
def get_weather(city: str) -> dict[str, Any]:
    """Get today's weather for a city (sample data).

    Args:
        city: The city's name in English.
    """
    name = city.partition(",")[0].strip().title()
    if name not in SAMPLES:
        raise ToolError(f"There is no sample data for {city!r}. There is for {', '.join(SAMPLES)}.")
    sky, celsius, humidity, pressure = SAMPLES[name]
    return {
        "provider": {"name": "sample data", "format": 2},
        "location": {"name": name},
        "readings": {"sky": sky, "temp_c": celsius, "humidity": humidity, "pressure_hpa": pressure},
    }


@get_weather.cleaner
def brief(raw: dict[str, Any]) -> dict[str, str]:
    """A weather service says far more than a model needs. The model sees only this."""
    readings = raw["readings"]
    return {
        "city": raw["location"]["name"],
        "weather": f"{readings['sky']}, {readings['temp_c']}°C",
        "source": raw["provider"]["name"],
    }
