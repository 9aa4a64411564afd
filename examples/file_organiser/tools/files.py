"""Tools that sort the files of one folder into its subfolders. They overwrite nothing and follow no link.

Every path is a single name, resolved against an open folder. So neither a name nor a link leads outside, even a
link that appears in the middle of a call.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hermes_tools import ToolError, tool

# Given each file's kind, even a very small model sorts a whole folder. Without it, such a model guesses.
KINDS = {
    "Archives": (".7z", ".gz", ".tar", ".zip"),
    "Documents": (".csv", ".docx", ".md", ".pdf", ".pptx", ".txt", ".xlsx"),
    "Music": (".flac", ".m4a", ".mp3", ".wav"),
    "Pictures": (".gif", ".heic", ".jpeg", ".jpg", ".png", ".svg", ".webp"),
    "Videos": (".mkv", ".mov", ".mp4"),
}


@tool(effect="read", tags=["files"])
def list_files() -> list[dict[str, str]]:
    """List the files that are not sorted yet, each with its kind."""
    with _inbox() as inbox:
        names = [name for name in os.listdir(inbox) if not name.startswith(".") and _is_plain_file(name, inbox)]
    return [{"file": name, "kind": _kind(name)} for name in sorted(names)]


@tool(effect="write", tags=["files"])
def move_file(file: str, folder: str) -> str:
    """Move one file into a folder. The folder is made if it does not exist.

    Args:
        file: The file's name, as listed.
        folder: The folder's name.
    """
    _check_name(file)
    _check_name(folder)
    with _inbox() as inbox:
        if not _is_plain_file(file, inbox):
            raise ToolError(f"{file!r} is not one of the files to sort. list_files gives them.")
        with _subfolder(folder, inbox) as target:
            try:
                # A rename would replace a file of the same name. Linking refuses to, in one atomic step.
                os.link(file, file, src_dir_fd=inbox, dst_dir_fd=target, follow_symlinks=False)
            except FileExistsError:
                raise ToolError(f"{folder!r} already holds a {file!r}, so nothing was moved.") from None
        os.unlink(file, dir_fd=inbox)
    return f"Moved to {folder}/{file}"


def _kind(name: str) -> str:
    return next((kind for kind, endings in KINDS.items() if name.lower().endswith(endings)), "Other")


def _check_name(name: str) -> None:
    if not name or name.startswith(".") or "/" in name or "\0" in name:
        raise ToolError(f"{name!r} is not allowed. Give a plain name, with no slash and no leading dot.")


def _is_plain_file(name: str, inbox: int) -> bool:
    try:
        return stat.S_ISREG(os.lstat(name, dir_fd=inbox).st_mode)
    except OSError:
        return False


@contextmanager
def _inbox() -> Iterator[int]:
    path = os.path.abspath(os.path.expanduser(os.environ.get("ORGANISER_FOLDER") or "inbox"))
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise ToolError(f"The folder to sort, {path}, cannot be opened: {error.strerror}.") from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _subfolder(name: str, inbox: int) -> Iterator[int]:
    try:
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=inbox)
        descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=inbox)
    except OSError as error:
        raise ToolError(f"{name!r} cannot be used as a folder: {error.strerror}. Choose another name.") from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)
