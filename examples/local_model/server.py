"""Serves the model from a child process, which keeps llama.cpp's log and its crashes away from the caller."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from examples.local_model.weights import NAME, Unavailable, gguf_file

_LOG_LINES_SHOWN = 5


@contextmanager
def serve(*, fetch: bool = True) -> Iterator[str]:
    """Give the base URL of an OpenAI-compatible endpoint on loopback. Raises Unavailable if there can be none.

    The child ends when its standard input closes, so it does not outlive a caller that is killed.
    """
    model_file = gguf_file(fetch=fetch)
    command = [sys.executable, str(Path(__file__).with_name("llama_process.py")), str(model_file)]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True
        ) as child,
    ):
        try:
            assert child.stdout
            if not (address := child.stdout.readline().strip()):
                status = child.wait()
                log.seek(0)
                ending = "".join(log.readlines()[-_LOG_LINES_SHOWN:]).rstrip()
                raise Unavailable(
                    f"llama.cpp exited with status {status} on {model_file}. If that file is damaged, delete it. "
                    f"The log ends:\n{ending}"
                )
            yield f"{address}/v1"
        finally:
            child.kill()


def settings(base_url: str) -> dict[str, str]:
    """The environment that makes this Hermes's default model."""
    return {"LLM_BASE_URL": base_url, "LLM_MODEL": NAME, "LLM_API_KEY": "none", "LLM_TEMPERATURE": "0"}
