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

MAX_FILE_BYTES = 128 * 1024  # Linux starts no program if one variable is longer than this.

_NAME = re.compile(r"[\w.-]+")


def read(path: Path) -> dict[str, str]:
    """The file's variables. Raises ConfigError, which names the line and quotes nothing of it."""
    return parse(path, content_of(path))


def content_of(path: Path) -> bytes | None:
    """The file's bytes, or None if there is no such file. A folder named .env is a virtual environment."""
    return None if os.path.isdir(path) else read_file(path, MAX_FILE_BYTES)


def parse(path: Path, content: bytes | None) -> dict[str, str]:
    return _values(_assignments(path, _text(path, content or b"")))


def salvage(path: Path, content: bytes, earlier: dict[str, str]) -> dict[str, str]:
    """The valid lines of a broken file, and the earlier values that its bad lines still hold. Raises ConfigError."""
    bad_lines: list[str] = []
    values = _values(_assignments(path, decode(content), bad_lines))
    rest = re.sub(r"(?m)^\s*#.*", "", "\n".join(bad_lines))
    return {name: value for name, value in earlier.items() if name in rest and value in rest} | values


def _values(assignments: Iterable[tuple[str, str, str, bool]]) -> dict[str, str]:
    values: dict[str, str] = {}
    known, room = ChainMap(values, os.environ), MAX_FILE_BYTES
    for place, name, text, is_plain in assignments:
        atoms = [Literal(text)] if is_plain else list(parse_variables(text))
        # This is no error: a tool server reads this file too, and the services' tokens are kept from it.
        if any(isinstance(atom, Variable) and atom.default is None and atom.name not in known for atom in atoms):
            _warn_once(f"{place}: a ${{VAR}} is not set, and is left out. If it is plain text, use single quotes.")
        parts = [atom.resolve(known) for atom in atoms]
        if (room := room - sum(map(len, parts))) < 0:
            raise ConfigError(f"{place}: once expanded, the values are over the limit of {MAX_FILE_BYTES // 1024} KiB.")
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


def _assignments(path: Path, text: str, bad_lines: list[str] | None = None) -> Iterator[tuple[str, str, str, bool]]:
    """Yields FILE:LINE, name, value, and whether it is single-quoted. A bad line goes to `bad_lines`, or raises."""
    for name, value, (source, line), is_bad in parse_stream(io.StringIO(text, newline=None)):
        if name is None and not is_bad:
            continue
        line += source.removesuffix(source.lstrip()).count("\n")  # The parser counts from the blank lines above.
        if is_bad or name is None or value is None or not _NAME.fullmatch(name):
            if bad_lines is not None:
                bad_lines.append(source)
                continue
            raise ConfigError(
                f"{path}:{line}: not NAME=value. A name has only letters, digits, `_`, `.` and `-`. "
                "A quote must be closed, and a value of several lines needs quotes."
            )
        yield f"{path}:{line}", name, value, source.partition("=")[2].lstrip().startswith("'")


@functools.cache
def _warn_once(warning: str) -> None:
    log.warning("%s", warning)
