"""Fetches the model once, and keeps it as a GGUF file in the user's cache."""

import importlib.util
import os
import sys
import tempfile
from pathlib import Path

REPOSITORY = "ibm-granite/granite-4.0-350m"
NAME = REPOSITORY.partition("/")[2]
DESCRIPTION = f"{REPOSITORY}, a real model of only 350 million parameters"

_PACKAGES = ("gguf", "huggingface_hub", "numpy", "xllamacpp")
_FILES = ("config.json", "tokenizer.json", "chat_template.jinja", "model.safetensors")


class Unavailable(Exception):
    """The model cannot be served here. The message says why."""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hermes"


def gguf_file(*, fetch: bool) -> Path:
    """The converted model. Without `fetch`, only weights that are already on this machine are used."""
    if missing := [name for name in _PACKAGES if importlib.util.find_spec(name) is None]:
        raise Unavailable(f"its packages are not installed ({', '.join(missing)}); `make local-model` installs them")
    target = cache_folder() / f"{NAME}-q8_0.gguf"
    if not target.exists():
        source = _download(fetch=fetch)
        print(f"Converting it to {target}, once.", file=sys.stderr)
        try:
            _convert(source, target)
        except (ImportError, KeyError, OSError, ValueError) as error:
            raise Unavailable(f"{source} could not be converted: {_cause(error)}") from error
    return target


def _download(*, fetch: bool) -> Path:
    if fetch:
        print(f"Fetching {REPOSITORY} (about 700 MB), once.", file=sys.stderr)
    try:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

        if fetch and not try_to_load_from_cache(REPOSITORY, _FILES[-1]):
            # With no network this fails at once, where a download would retry for half a minute.
            get_hf_file_metadata(hf_hub_url(REPOSITORY, _FILES[0]))
        paths = [hf_hub_download(REPOSITORY, name, local_files_only=not fetch) for name in _FILES]
    except Exception as error:  # the hub, its HTTP client and its transfer backend share no narrower base
        if fetch:
            raise Unavailable(f"{REPOSITORY} could not be fetched: {_cause(error)}") from error
        raise Unavailable("its weights have not been fetched; `python -m examples.local_model` fetches them") from error
    return Path(paths[0]).parent


def _convert(source: Path, target: Path) -> None:
    """The target appears whole or not at all, also when two processes convert at once."""
    from examples.local_model.convert import write_gguf

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix="converting-") as scratch:
        draft = Path(scratch) / target.name
        write_gguf(source, draft)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)


def _cause(error: BaseException) -> str:
    """The hub wraps a network error in general advice, and the inner error says what happened."""
    inner = error.__cause__ or error
    return f"{type(inner).__name__}: {' '.join(str(inner).split())}"
