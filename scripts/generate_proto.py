"""Compile proto/ into Python. With --check, only fail if the committed code is out of date.

The tool protocol goes to hermes_wire, which tool servers install. The others go to hermes_agent.mesh.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WIRE, MESH = ROOT / "tool_sdk/python/hermes_wire/proto", ROOT / "services/hermes_agent/mesh/proto"
# protoc names Python modules after the protobuf package, and the top-level name `hermes` is not ours to take.
MODULE_NAME = re.compile(r"(^from |^import |DESCRIPTOR, ')hermes\.(?=(v1(?:\.| import )tool_pb2)?)", re.MULTILINE)


def generate() -> dict[Path, str]:
    sources = sorted(str(path.relative_to(ROOT / "proto")) for path in (ROOT / "proto").rglob("*.proto"))
    plugins = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [f"--{kind}_out={scratch}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")]
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *sources]
        subprocess.run(command, cwd=ROOT / "proto", env=os.environ | plugins, check=True)
        files = {}
        for path, text in read(Path(scratch, "hermes")).items():
            module = path.relative_to(Path(scratch, "hermes"))
            target = WIRE if module.name.startswith("tool_") else MESH
            files |= {target / folder / "__init__.py": "" for folder in module.parents}
            files[target / module] = MODULE_NAME.sub(our_package, text)
    return files


def our_package(match: re.Match[str]) -> str:
    return match[1] + ("hermes_wire.proto." if match[2] else "hermes_agent.mesh.proto.")


def read(folder: Path) -> dict[Path, str]:
    return {path: path.read_text(encoding="utf-8") for path in folder.rglob("*") if path.suffix in (".py", ".pyi")}


def main() -> None:
    fresh = generate()
    if "--check" in sys.argv:
        sys.exit(0 if fresh == read(WIRE) | read(MESH) else "The generated code is out of date. Run `make proto`.")
    for target in (WIRE, MESH):
        shutil.rmtree(target, ignore_errors=True)
    for path, text in fresh.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
