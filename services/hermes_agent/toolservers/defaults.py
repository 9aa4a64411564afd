"""Keeps an imported tool from being sent its schema's defaults, with which an update would reset unnamed fields."""

from collections.abc import Collection
from typing import Any

from hermes_wire import jsontext, specs


def without_sent_defaults(schema: dict[str, Any], *, unapplied: Collection[str] = ()) -> dict[str, Any]:
    """The schema, with each argument's `default` where the router does not send it.

    The model reads it in the description. Policy still checks it, since the service may run the call with it, unless
    the argument is `unapplied`: one that the service is known to leave alone when it is missing.
    """
    if not isinstance(properties := schema.get("properties"), dict):
        return schema
    defaults = {
        name: part["default"] for name, part in properties.items() if isinstance(part, dict) and "default" in part
    }
    described = {name: _described(properties[name]) for name in defaults}
    assumed = {name: default for name, default in defaults.items() if name not in unapplied}
    return schema | {"properties": properties | described} | ({specs.ASSUMED_DEFAULTS: assumed} if assumed else {})


def _described(argument: dict[str, Any]) -> dict[str, Any]:
    text = f"{argument.get('description') or ''} Default: {jsontext.dump(argument['default'])}.".strip()
    return {key: part for key, part in argument.items() if key != "default"} | {"description": text}
