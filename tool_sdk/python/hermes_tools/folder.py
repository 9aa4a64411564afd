"""Loads the tools of a project's tools/ folder."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from hermes_tools._tool import Tool
from hermes_wire.redact import describe_exception

PACKAGE = "tools"

Failure = tuple[str, BaseException]  # A failure is a FILE:LINE, and what was raised there.


def files(project: Path) -> list[Path]:
    """The project's tool files, without the hidden ones that editors and macOS leave behind."""
    return sorted(path for path in (project / PACKAGE).glob("*.py") if not path.name.startswith(".") and path.is_file())


def load(project: Path, on_file: Callable[[Path], None] = lambda _: None) -> tuple[list[Tool[..., Any]], list[Failure]]:
    """Import each file as `tools.NAME`, so that one called email.py hides nothing. One that fails spares the rest."""
    folder = project / PACKAGE
    spec = importlib.machinery.ModuleSpec(PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[PACKAGE] = package = importlib.util.module_from_spec(spec)
    sys.meta_path.append(_Siblings(folder))
    sys.path.append(str(project))
    tools: list[Tool[..., Any]] = []
    failures: list[Failure] = []
    for path in sorted(files(project), key=lambda path: path.stem != "__init__"):
        on_file(path)
        try:
            tools += _tools_in(_import(path, package))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            failures.append((_location(error, path), error))
    return tools, failures


def problems(failures: list[Failure]) -> list[str]:
    return [f"Cannot load {place}: {describe_exception(error)}" for place, error in failures]


def _import(path: Path, package: ModuleType) -> ModuleType:
    if path.stem != "__init__" and "." not in path.stem:
        return importlib.import_module(f"{PACKAGE}.{path.stem}")
    name = PACKAGE if path.stem == "__init__" else f"{PACKAGE}.{path.stem.replace('.', '-')}"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.machinery.ModuleSpec(name, loader)
    module = package if name == PACKAGE else sys.modules.setdefault(name, importlib.util.module_from_spec(spec))
    module.__file__ = str(path)
    loader.exec_module(module)
    return module


def _tools_in(module: ModuleType) -> list[Tool[..., Any]]:
    values = list(vars(module).values())
    listed = [item for value in values if isinstance(value, list | tuple) for item in value]
    return [value for value in values + listed if isinstance(value, Tool)]


def _location(error: BaseException, path: Path) -> str:
    """The FILE:LINE of the error's innermost frame in the folder, which may be in a file that `path` imports."""
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
    own = [f"{name}:{line}" for name, line in frames if Path(name).is_relative_to(path.parent)]
    if not own:
        return str(path)
    return own[-1] if own[-1].startswith(f"{path}:") else f"{own[-1]} (imported by {path.name})"


class _Siblings(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Makes `import helpers` the very module `tools.helpers`, where nothing installed has that name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if path is None and importlib.machinery.PathFinder.find_spec(name, [str(self._folder)]):
            return importlib.machinery.ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[module.__name__]  # A circular import must meet the real module, not this empty one.
        sys.modules[module.__name__] = importlib.import_module(f"{PACKAGE}.{module.__name__}")
