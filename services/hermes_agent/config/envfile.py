"""A .env file as names and values.

`dotenv_values` would skip a line that it cannot parse, and expand `${` even between single quotes. Either changes a
password unseen, so this uses the parser beneath it.
"""

import functools
import io
import logging
import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from pathlib import Path

from dotenv.parser import parse_stream
from dotenv.variables import Literal, Variable, parse_variables

from hermes_agent.config.document import ConfigError, read_file
from hermes_agent.config.salvage import decode

log = logging.getLogger("hermes.config")

FILE_BYTES = 128 * 1024  # with one variable longer than this, Linux starts no program

_NAME = re.compile(r"[\w.-]+")


def read(path: Path) -> dict[str, str]:
    """Raises ConfigError, which names the line and quotes nothing of it."""
    return parse(path, content_of(path))


def content_of(path: Path) -> bytes | None:
    """None if there is no such file. A folder of that name is a virtual environment."""
    return None if os.path.isdir(path) else read_file(path, FILE_BYTES)


def parse(path: Path, content: bytes | None) -> dict[str, str]:
    return _values(_assignments(path, _text(path, content or b"")))


def salvage(path: Path, content: bytes, earlier: dict[str, str]) -> dict[str, str]:
    """The sound lines of a faulty file, and the earlier values that its other lines still hold. Raises ConfigError."""
    faulty: list[str] = []
    values = _values(_assignments(path, decode(content), faulty))
    rest = re.sub(r"(?m)^\s*#.*", "", "\n".join(faulty))
    return {name: value for name, value in earlier.items() if name in rest and value in rest} | values


def _values(assignments: Iterable[tuple[str, str, str, bool]]) -> dict[str, str]:
    values: dict[str, str] = {}
    known, room = ChainMap(values, os.environ), FILE_BYTES
    for place, name, text, is_plain in assignments:
        atoms = [Literal(text)] if is_plain else list(parse_variables(text))
        # Not an error: a tool server reads this file too, and the services' tokens are kept from it.
        if any(isinstance(atom, Variable) and atom.default is None and atom.name not in known for atom in atoms):
            _warn_once(f"{place}: a ${{VAR}} is not set, and is left out. If it is plain text, use single quotes.")
        parts = [atom.resolve(known) for atom in atoms]
        if (room := room - sum(map(len, parts))) < 0:
            raise ConfigError(f"{place}: once expanded, the values are over the limit of {FILE_BYTES // 1024} KiB.")
        values[name] = "".join(parts)
    return values


def _text(path: Path, content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise ConfigError(f"{path} is not UTF-8 text: it has NUL bytes, as UTF-16 does. Save it as UTF-8.")
    return text


def _assignments(path: Path, text: str, faulty: list[str] | None = None) -> Iterator[tuple[str, str, str, bool]]:
    """FILE:LINE, the name, the value, and whether it is in single quotes. Given a list, faulty lines go there."""
    for name, value, (source, line), is_faulty in parse_stream(io.StringIO(text, newline=None)):
        if name is None and not is_faulty:
            continue
        line += source.removesuffix(source.lstrip()).count("\n")  # the blank lines above belong to it
        if is_faulty or name is None or value is None or not _NAME.fullmatch(name):
            if faulty is not None:
                faulty.append(source)
                continue
            raise ConfigError(
                f"{path}:{line}: not NAME=value. A name has only letters, digits, `_`, `.` and `-`. "
                "A quote must be closed, and a value of several lines needs quotes."
            )
        yield f"{path}:{line}", name, value, source.partition("=")[2].lstrip().startswith("'")


@functools.cache
def _warn_once(warning: str) -> None:
    log.warning("%s", warning)
