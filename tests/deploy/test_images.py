"""The Dockerfiles' steps and the compose file, without Docker."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import dotenv
import pytest

from tests.deploy.chart import DEPLOY, EVALUATION, PRODUCTION, ROOT, render, run
from tests.support.credentials import MESH, key_of
from tests.support.ports import free_address
from tests.support.project import Project
from tests.support.servers import only_in_ci
from tests.support.waiting import eventually

BASES = (DEPLOY / "Dockerfile", DEPLOY / "sdk" / "Dockerfile")


def build(dockerfile, context, root):
    """Follows COPY, WORKDIR and RUN with `root` for the image's own. All stages share it, and no user is made."""
    folder = root / "app"
    env = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    for line in dockerfile.read_text().replace("\\\n", " ").splitlines():
        match line.split():
            case ["WORKDIR", path]:
                (folder := root / path.lstrip("/")).mkdir(exist_ok=True)
            case ["COPY", "--from=build", source, target]:
                assert source == target and (root / source.lstrip("/")).is_dir()
            case ["COPY", *sources, target]:
                for source in sources:
                    if (context / source).is_dir():
                        shutil.copytree(context / source, folder / target, ignore=shutil.ignore_patterns("__pycache__"))
                    else:
                        shutil.copy(context / source, folder / target)
            case ["RUN", program, *words] if program != "useradd":
                command = " ".join(["", program, *words]).replace(" /opt/", f" {root}/opt/")
                done = subprocess.run(command, shell=True, cwd=root / folder, env=env, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr


def tool_server_on(base, root):
    (root / "app").mkdir()
    build(base, ROOT, root)
    for left_behind in ("src", "opt/uv"):
        shutil.rmtree(root / left_behind)
    build(DEPLOY / "tool-server" / "Dockerfile", DEPLOY / "tool-server", root)
    yield root
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """Of a wider scope than a test, so that the installers see the machine's proxy."""
    only_in_ci("It installs and compiles all of the image's packages, which takes a minute")
    yield from tool_server_on(DEPLOY / "Dockerfile", tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="module")
def sdk_image(tmp_path_factory):
    yield from tool_server_on(DEPLOY / "sdk" / "Dockerfile", tmp_path_factory.mktemp("sdk-image"))


def start_in(image, project, *arguments, **env):
    """As a container does, with the project for its /app."""
    path = os.pathsep.join([str(image / "opt/hermes/bin"), os.defpath])
    return project.spawn("hermes", *arguments, env={"PATH": path, "PYTHONPATH": None, "VIRTUAL_ENV": None, **env})


@pytest.mark.parametrize("base", ["image", "sdk_image"])
def test_the_charts_command_serves_a_teams_tools_on_either_base(base, image, sdk_image, project, consul, tmp_path):
    root, address = {"image": image, "sdk_image": sdk_image}[base], free_address()
    manifests = render(PRODUCTION)
    shutil.copytree(root / "app", project.path, dirs_exist_ok=True)
    project.write("config.yaml", manifests.data("ConfigMap", "hermes-tool-billing")["config.yaml"])
    program, *words = manifests.pod("hermes-tool-billing")["spec"]["containers"][0]["command"]
    assert program == "hermes"
    words = [address if word.endswith(":7200") else word for word in words]
    server = start_in(root, project, *words, HERMES_CONSUL_URL=consul.url, HERMES_TOOL_KEY=key_of("billing"))
    eventually(lambda: consul.instances("billing"), server)

    with closing(Project(tmp_path / "mesh")) as mesh:
        mesh.configure(discovery={"consul": consul.url}, auth={"mesh_token": MESH})
        assert mesh.json("tools", "call", "billing.invoice_total", '{"number": "A-100"}')["result"]["total"] == "120.50"
    assert server.stop() == 0
    assert consul.instances("billing") == []
    assert all(json.loads(line)["level"] == "info" for line in server.stderr.splitlines())


@pytest.mark.parametrize(
    ("file", "text"),
    [("config.d/imports.yaml", "imports:\n  clock: {time: {}}"), ("config.yaml", "tls: {cert: a}"), (".env", "A=1")],
)
def test_the_sdks_image_refuses_settings_that_it_would_ignore(sdk_image, project, file, text):
    shutil.copytree(sdk_image / "app", project.path, dirs_exist_ok=True)
    project.write(file, text)
    check = start_in(sdk_image, project, "tools", "serve", "--help")
    assert check.wait() == 2
    assert f"{file} has settings" in check.stderr and "HERMES_IMAGE" in check.stderr


def test_the_sdks_image_says_what_it_lacks(sdk_image, project):
    shutil.copytree(sdk_image / "app", project.path, dirs_exist_ok=True)
    other = start_in(sdk_image, project, "run", "Hello.")
    assert other.wait() == 2 and "only the SDK" in other.stderr
    unregistered = start_in(sdk_image, project, "tools", "serve", "--listen", free_address())
    assert unregistered.wait() != 0 and "HERMES_CONSUL_URL" in unregistered.stderr


def test_the_install_steps_give_a_hermes_with_its_extras_that_serves_a_teams_tools(image):
    def inside(*command):
        env = {"PATH": str(image / "opt/hermes/bin"), "HERMES_CONSUL_URL": "http://127.0.0.1:1"}
        done = subprocess.run(command, cwd=image / "app", env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    extras = "import aio_pika, asyncpg, authlib, jwt, redis, opentelemetry.exporter.prometheus, hermes_agent"
    extras += "; print(hermes_agent.__file__)"
    assert inside("python", "-c", extras).startswith(str(image))
    inside("python", "-c", "import fastapi, lancedb, mcp, numpy, tokenizers, uvicorn")
    (image / "app" / "config.yaml").unlink()  # so that the embedded mesh looks for no Consul
    made = inside("hermes", "tools", "call", "billing.invoice_total", '{"number": "A-100"}', "--json")
    assert json.loads(made)["result"]["total"] == "120.50"


def test_the_build_context_holds_all_that_is_copied_and_no_more():
    lines = [line for base in BASES for line in base.read_text().splitlines()]
    copied = {source for line in lines if re.match("COPY [^-]", line) for source in line.split()[1:-1]}
    assert copied == {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}


def test_the_compose_file_is_valid_and_gives_each_container_its_own_credentials(tmp_path):
    folder = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env")) / "compose"
    config = ("docker-compose", "--file", folder / "compose.yaml", "config", "--format", "json")
    assert "make-env.sh" in run(*config, ok=False)
    subprocess.run([folder / "make-env.sh"], check=True, capture_output=True)
    made = dotenv.dotenv_values(folder / ".env")
    subprocess.run([folder / "make-env.sh"], check=True, capture_output=True)

    services = json.loads(run(*config))["services"]
    mesh = made["HERMES_MESH_TOKEN"]
    assert {name for name, each in services.items() if mesh in str(each)} == {"decision", "router", "executor"}
    vouching = {name for name, each in services.items() if made["HERMES_GATEWAY_KEY"] in str(each)}
    assert vouching == {"decision", "gateway"} and made["HERMES_TOKEN"] not in str(services["gateway"])
    assert services["billing"]["environment"]["HERMES_TOOL_KEY"] == key_of("billing", mesh)
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}

    base = services["billing"]["build"]["additional_contexts"]["base"].removeprefix("service:")
    assert services[base]["build"]["dockerfile"] == "deploy/sdk/Dockerfile"

    trial = render({"evaluation": EVALUATION["evaluation"] | {"consul": True}})
    in_the_chart = {trial.pod(name)["spec"]["containers"][0]["image"] for name in trial.all("Deployment")}
    assert {each["image"] for each in services.values() if "image" in each} <= in_the_chart
    bases = re.findall(r"^FROM (\S+)", "".join(base.read_text() for base in BASES), re.MULTILINE)
    assert all(re.search(r":\d+\.\d+", name) for name in [*in_the_chart, *bases])
