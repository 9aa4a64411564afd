"""What users may rely on, a line each: Python names, commands and flags, HTTP routes, and config keys.

`make surface` adds what is new to surface.txt. It takes no line out: to break a released name, delete its line
by hand, and name it in CHANGELOG.md with what to use instead.
"""

import dataclasses
import importlib
import inspect
import json
import sys
import typing
from pathlib import Path

import typer.main
from fastapi import FastAPI

import hermes_agent
from hermes_agent.cli.app import app
from hermes_agent.client.operations import OPERATIONS
from hermes_agent.config import schema
from hermes_agent.gateway.app import ROUTES

PINNED = Path(__file__).with_name("surface.txt")
MODULES = ("hermes_agent", "hermes_agent.testing", "hermes_agent.facts", "hermes_tools")


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


def current():
    return {*_python(), *_commands("hermes", typer.main.get_command(app)), *_http(), *_config()}


def _python():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield from _named(f"python {module.__name__}.{name}", getattr(module, name))
    for operation in OPERATIONS:
        yield from _results(operation.signature.return_annotation)


def _results(kind):
    """The fields of the dataclasses in a type, but for those that are pinned under their exported names."""
    for inner in typing.get_args(kind):
        yield from _results(inner)
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if kind.__name__ not in hermes_agent.__all__:
            yield f"python result {kind.__name__}.{field.name}"
        yield from _results(field.type)


def _named(path, thing):
    yield path
    if inspect.isfunction(thing):
        yield from _parameters(path, thing)
    elif inspect.isclass(thing):
        if dataclasses.is_dataclass(thing):
            yield from (f"{path}.{field.name}" for field in dataclasses.fields(thing))
        elif inspect.isfunction(thing.__init__) and thing.__init__.__module__.startswith("hermes"):
            yield from _parameters(path, thing.__init__)
        for owner in (each for each in thing.__mro__ if each.__module__.startswith("hermes")):
            for name in (name for name in vars(owner) if not name.startswith("_")):
                yield from _named(f"{path}.{name}", getattr(thing, name))


def _parameters(path, function):
    given = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, parameter in enumerate(given):
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            yield from (f"{path}({name}=)" for name in typing.get_args(parameter.annotation)[0].__annotations__)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            yield f"{path}({parameter.name}=)"
        else:
            yield f"{path}({position}: {parameter.name})"


def _commands(path, command):
    yield f"command {path}"
    yield from (f"command {path} {flag}" for each in command.params for flag in each.opts if flag.startswith("-"))
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from _commands(f"{path} {name}", command.get_command(None, name))


def _http():
    gateway = FastAPI()
    for module in ROUTES:
        gateway.routes.extend(module.router.routes)
    described = gateway.openapi()
    for path, operations in described["paths"].items():
        for method, operation in operations.items():
            yield (route := f"http {method.upper()} {path}")
            yield from (f"{route} ?{each['name']}" for each in operation.get("parameters", ()) if each["in"] == "query")
            for body in operation.get("requestBody", {}).get("content", {}).values():
                yield from _keys(f"{route} body", body["schema"], described["components"]["schemas"])


def _config():
    root = json.loads(schema.text())
    return _keys("config ", root, root["$defs"])


def _keys(path, node, definitions):
    if not isinstance(node, dict):
        return
    node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    for name, inner in node.get("properties", {}).items():
        yield (place := f"{path}.{name}".replace(" .", " "))
        yield from _keys(place, inner, definitions)
    yield from (f"{path}: {choice}" for choice in node.get("enum", ()) if True not in node["enum"])
    yield from _keys(f"{path}[]", node.get("items"), definitions)
    for entry in (node.get("additionalProperties"), *node.get("patternProperties", {}).values()):
        yield from _keys(f"{path}.*", entry, definitions)
    for option in node.get("anyOf", ()):
        yield from _keys(path, option, definitions)


if __name__ == "__main__":
    if lost := pinned() - current():
        sys.exit("\n".join(["These would break for users:", *sorted(lost)]))
    PINNED.write_text("".join(f"{line}\n" for line in sorted(current())), encoding="utf-8")
