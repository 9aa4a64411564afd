import gc
import os
import signal
from collections import Counter
from contextlib import closing

import pytest

from hermes_agent.config import environment
from tests.support import quick
from tests.support.collector import Collector
from tests.support.kafka import MockKafka
from tests.support.openid_provider import OpenIdProvider
from tests.support.project import Project
from tests.support.routing import Routing
from tests.support.scripted_model import ScriptedModel
from tests.support.servers import Consul, Jaeger, Mysql, Postgres, RabbitMQ, Valkey, unavailable

_OUTSIDE_SETTINGS = ("LLM_", "HERMES_", "OTEL_", "CONSUL_", "OPENAI_", "ANTHROPIC_")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip the slow tests, as tests/support/quick.py says.")


def pytest_configure(config):
    """The developer's own model, mesh and collector stay out of the tests."""
    for name in [name for name in os.environ if name.startswith(_OUTSIDE_SETTINGS) or name.endswith("_API_KEY")]:
        del os.environ[name]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its children
    if config.getoption("--quick"):
        config.pluginmanager.register(quick)
    gc.disable()  # What collecting the tests imports lives for good, so looking for garbage in it only costs time.


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


def pytest_terminal_summary(terminalreporter):
    """Each reason for skipping once, where pytest would list hundreds of tests."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count:4} {reason}")


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    """A fixture of a wider scope, such as one that downloads a model, still sees the machine's proxy."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _no_dotenv_left():
    """A .env that one test loads must not set the variables of later ones."""
    loaded = set(environment._from_files)
    yield
    for path in environment._from_files.keys() - loaded:
        environment.load(path.parent, {})


@pytest.fixture
def model():
    with closing(ScriptedModel()) as scripted:
        yield scripted
    assert not scripted.faults


@pytest.fixture
def project(tmp_path):
    with closing(Project(tmp_path / "project")) as folder:
        yield folder


@pytest.fixture
async def routing(project):
    async with (started := Routing(project)).stack:
        yield started


@pytest.fixture
def quick_reload(monkeypatch):
    """For services in the test's own process."""
    monkeypatch.setattr("hermes_agent.config.watcher.POLL_SECONDS", 0.02)
    monkeypatch.setattr("hermes_agent.router.catalog.endpoints.POLL_SECONDS", 0.05)
    monkeypatch.setattr("hermes_wire.tls.RECHECK_SECONDS", 0)


@pytest.fixture
def collector():
    with closing(Collector()) as receiver:
        yield receiver


@pytest.fixture
def consul():
    yield from _running(Consul())


@pytest.fixture
def jaeger():
    yield from _running(Jaeger())


@pytest.fixture
def valkey():
    yield from _running(Valkey())


@pytest.fixture(scope="session")
def postgres():
    """Shared, so a test takes a `new_database()`, and one that stops the server starts it again."""
    server = Postgres(fsync=False)
    try:
        yield from _running(server)
    finally:
        server.remove()


@pytest.fixture(scope="session")
def mysql():
    """Shared, so a test takes a `new_database()`."""
    server = Mysql()
    try:
        yield from _running(server)
    finally:
        server.remove()


@pytest.fixture(scope="session")
def _openid():
    yield from _running(OpenIdProvider())


@pytest.fixture(scope="module")
def openid(_openid):
    """Shared, so a test adds clients of its own. The claims that a module gives to users end with it."""
    yield _openid
    _openid.forget_users()


@pytest.fixture
def vector_database(postgres):
    """The URL of an empty database, in which pgvector can be made."""
    if not postgres.psql("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        unavailable("This PostgreSQL lacks pgvector; .ci/run installs it")
    return postgres.new_database()


@pytest.fixture(scope="session")
def kafka():
    """A mock cluster. It is shared, so a test takes a `new_topic()`."""
    with closing(MockKafka()) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def rabbitmq():
    """Shared. Each store has queues of its own, but an inbox needs a name that no other test uses."""
    server = RabbitMQ()
    try:
        yield from _running(server)
    finally:
        server.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def either_store(request, project):
    """Runs a test twice, with the project's config on each store."""
    if request.param == "postgresql":
        project.configure(store=request.getfixturevalue("postgres").new_database())
    return request.param


def _running(server):
    try:
        server.start()
        yield server
    finally:
        server.stop()
