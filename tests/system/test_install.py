"""What is installed works in a fresh environment, away from the checkout. Installing uses the package index."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.scripted_model import call
from tests.support.servers import unavailable

CHECKOUT = Path(__file__).parents[2]
INSTALL_SECONDS = 600


def uv(*arguments):
    program = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    command = [program or unavailable("`uv` is not installed; `make setup` installs it"), "--quiet", *arguments]
    subprocess.run(command, check=True, timeout=INSTALL_SECONDS)


def wheel(folder):
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(_):
    if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
        pytest.skip("the source is not a git checkout, or git is not installed")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def installed(request, tmp_path_factory):
    """The environment's bin/. At this scope the machine's proxy settings are still in place."""
    folder = tmp_path_factory.mktemp("install")
    source = request.param(folder)
    uv("venv", "--python", sys.executable, folder / "venv")
    pins = CHECKOUT / "requirements" / "dev.txt"
    uv("pip", "install", "--python", folder / "venv/bin/python", "--constraints", pins, source)
    return folder / "venv/bin"


def test_init_and_run(installed, project, model):
    project.env = model.env | {"PYTHONPATH": None, "VIRTUAL_ENV": None, "PATH": os.defpath}
    place = project.spawn(installed / "python", "-c", "import hermes_agent; print(hermes_agent.__file__)")
    assert place.wait() == 0
    assert Path(place.stdout.strip()).is_relative_to(installed.parent)

    assert project.spawn(installed / "hermes", "init", "demo").wait() == 0
    model.script(call("current_time", timezone="Asia/Tokyo"), "It is late.")
    process = project.spawn(installed / "hermes", "run", "What time is it?", "--project", "demo", "--json")
    assert process.wait(INSTALL_SECONDS) == 0
    (made,) = process.json["calls"]
    assert made["result"]["time"].endswith("+09:00")
    assert process.json["answer"] == "It is late."
