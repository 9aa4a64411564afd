"""Compile proto/ into hermes_tools/_proto. With --check, only fail if the committed code is out of date."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "tool_sdk/python/hermes_tools/_proto"
# protoc names Python modules after the protobuf package, and the top-level name `hermes` is not ours to take.
MODULE_NAME = re.compile(r"(^from |^import |DESCRIPTOR, ')hermes\.", re.MULTILINE)


def generate() -> dict[Path, str]:
    sources = sorted(str(path.relative_to(ROOT / "proto")) for path in (ROOT / "proto").rglob("*.proto"))
    plugins = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [f"--{kind}_out={scratch}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")]
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *sources]
        subprocess.run(command, cwd=ROOT / "proto", env=os.environ | plugins, check=True)
        files = read(Path(scratch, "hermes"))
    packages = {folder / "__init__.py": "" for path in files for folder in path.parents}
    return packages | {path: MODULE_NAME.sub(r"\1hermes_tools._proto.", text) for path, text in files.items()}


def read(folder: Path) -> dict[Path, str]:
    paths = (path for path in folder.rglob("*") if path.suffix in (".py", ".pyi"))
    return {path.relative_to(folder): path.read_text(encoding="utf-8") for path in paths}


def main() -> None:
    fresh = generate()
    if "--check" in sys.argv:
        sys.exit(0 if fresh == read(TARGET) else "The generated code is out of date. Run `make proto`.")
    shutil.rmtree(TARGET, ignore_errors=True)
    for path, text in fresh.items():
        (TARGET / path).parent.mkdir(parents=True, exist_ok=True)
        (TARGET / path).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
