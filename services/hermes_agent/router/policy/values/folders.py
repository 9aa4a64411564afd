"""`under`: a path that lies in an allowed folder, however the tool goes on to read it."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote

from hermes_agent.router.policy.values import Violation

PATH_BYTES = 4096
PATH_LEVELS = 64  # Each level of each reading of a path is looked up on the disk.
MAX_READINGS = 32

# This finds a home folder, an option, a URL or a drive at the start, and a variable or a command anywhere.
_EXPANDED = re.compile(r"^[~-]|^[A-Za-z][A-Za-z0-9+.-]*:|\$[A-Za-z_{(]|`")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_REWRITES: tuple[Callable[[str], str], ...] = (
    unquote,
    lambda path: path.replace("\\", "/"),
    lambda path: unicodedata.normalize("NFKC", path),
    lambda path: "/".join(part.strip() for part in path.split("/")),
)


class Under:
    """Passes a path in one of the folders. Relative ones start at the project. It reads the disk, so it is slow."""

    def __init__(self, folders: Sequence[str], project: Path) -> None:
        self._shown = ", ".join(folders) or "no folder"
        self._project = str(project)
        self._folders = [os.path.join(project, os.path.expanduser(folder)) for folder in folders]

    def __call__(self, value: object) -> None:
        if not isinstance(value, str) or not value.strip() or len(value.encode()) > PATH_BYTES:
            raise Violation(f"must be a path of 1 to {PATH_BYTES:,} bytes")
        roots = [Path(os.path.realpath(folder)) for folder in self._folders]
        for reading in _readings(value):
            if _EXPANDED.search(reading) or _CONTROLS.search(reading):
                raise Violation("must be a plain path: no URL, no leading ~ or -, no $ or `, no control characters")
            if reading.count("/") > PATH_LEVELS:
                raise Violation(f"must be a path of at most {PATH_LEVELS} levels")
            whole = os.path.join(self._project, reading)
            # The system follows a link before the `..` after it, and many libraries remove the `..` first.
            for path in {whole, os.path.normpath(whole)}:
                resolved = Path(os.path.realpath(os.path.realpath(path)))  # A loop of links ends the first pass.
                if not any(resolved.is_relative_to(root) for root in roots):
                    raise Violation(f"must be a path under {self._shown}")


def _readings(path: str) -> list[str]:
    """The path as written, and as tools rewrite it, in any order."""
    readings = [path]
    for reading in readings:
        readings += dict.fromkeys(other for rewrite in _REWRITES if (other := rewrite(reading)) not in readings)
        if len(readings) > MAX_READINGS:
            raise Violation("must be a plain path, not one that is encoded again and again")
    return readings
