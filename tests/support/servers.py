"""Real servers, with every port on 127.0.0.1."""

import itertools
import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import urllib.error
from contextlib import closing, suppress
from pathlib import Path

import pymysql
import pytest
import trustme

from tests.support import quick
from tests.support.collector import Collector, Span, SpanSource
from tests.support.ports import free_address, free_port, is_listening
from tests.support.processes import Process
from tests.support.waiting import eventually
from tests.support.web import fetch_json

_INSTALLED = Path(__file__).parents[2] / ".servers" / "bin"


def _is_ci():
    return os.environ.get("CI", "").lower() == "true"


def unavailable(reason):
    """Skip the test. CI installs everything, so there this fails it."""
    if _is_ci():
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def only_in_ci(reason):
    if not _is_ci():
        pytest.skip(f"{reason}; CI=true runs it")


def find_program(name):
    quick.skip_program()
    found = shutil.which(name, path=_INSTALLED) or shutil.which(name)
    return found or unavailable(f"`{name}` is neither in .servers/bin nor on PATH; .ci/run installs it")


class Consul:
    """A development agent. It keeps nothing, so a restart makes it forget every service."""

    def __init__(self, settings=(), token=None):
        """`settings` are lines of HCL, and `token` is the ACL token that `get` and `put` use."""
        self._settings, self._headers = settings, {"X-Consul-Token": token} if token else {}
        self._program = find_program("consul")
        self._ports = {"http": free_port(), "server": free_port(), "serf-lan": free_port()}
        self.url = f"http://127.0.0.1:{self._ports['http']}"

    def start(self):
        ports = self._ports | dict.fromkeys(("serf-wan", "dns", "grpc"), -1)
        self.process = Process(
            [
                *(self._program, "agent", "-dev", "-node=test", "-bind=127.0.0.1", "-client=127.0.0.1"),
                *("-log-level=warn", "-hcl=disable_update_check=true", "-hcl=connect{enabled=false}"),
                *(f"-hcl={line}" for line in self._settings),
                *(f"-{name}-port={port}" for name, port in ports.items()),
            ]
        )
        self.process.wait_until_listening(self.url.removeprefix("http://"))
        eventually(lambda: self.get("catalog/nodes"), self.process)

    def stop(self):
        self.process.close()

    def restart(self):
        self.stop()
        self.start()

    def get(self, path):
        return fetch_json(f"{self.url}/v1/{path}", headers=self._headers)

    def put(self, path, body=None):
        return fetch_json(f"{self.url}/v1/{path}", body, "PUT", self._headers)

    def instances(self, name):
        """The healthy instances of a service, each with its `ID`, `Address`, `Port`, `Tags` and `Meta`."""
        return [entry["Service"] for entry in self.get(f"health/service/{name}?passing")]


class Valkey:
    """It keeps nothing over a restart."""

    def __init__(self):
        self._program = find_program("valkey-server")
        self._port = free_port()
        self.url = f"redis://127.0.0.1:{self._port}"

    def start(self):
        self.process = Process([self._program, "--bind", "127.0.0.1", "--port", self._port, "--save", ""])
        self.process.wait_until_listening(f"127.0.0.1:{self._port}")

    def stop(self):
        self.process.close()


class Postgres:
    """Its data outlasts `stop` and `start`, until `remove`. `new_database` gives the URL of an empty one.

    Without `fsync` its data still outlasts a crash of the server, though not of the machine, and recovery is quick.
    A replica streams from its primary, asynchronously unless that is set otherwise.
    """

    def __init__(self, *, fsync=True, replica_of=None):
        self._fsync = fsync
        self.bin = Path(find_program("postgres")).resolve().parent  # its other programs may not be on PATH
        self.port, self._folder = free_port(), Path(tempfile.mkdtemp(prefix="hermes-pg-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self._databases = itertools.count(1)
        making = [self.bin / "initdb", "-D", self._folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        if replica_of:
            source = f"postgresql://postgres@127.0.0.1:{replica_of.port}"
            making = [self.bin / "pg_basebackup", "-D", self._folder, "-d", source, "-R", "-c", "fast", "--no-sync"]
        subprocess.run(making, user=self._user, cwd=self._folder, check=True, capture_output=True)

    def start(self):
        settings = [
            "listen_addresses=127.0.0.1",
            f"port={self.port}",
            "unix_socket_directories=",
            "max_connections=200",
            *([] if self._fsync else ["fsync=off", "max_wal_size=128MB"]),
        ]
        command = [self.bin / "postgres", "-D", self._folder, *(f"--{setting}" for setting in settings)]
        self.process = Process(command, cwd=self._folder, user=self._user)
        eventually(lambda: self.psql("SELECT 1", check=False), self.process)

    def stop(self):
        """As in a crash: nothing is flushed, and the next start recovers from the log."""
        if self.process.code is None:
            self.process.send(signal.SIGQUIT)
            self.process.wait()
        self.process.close()

    def remove(self):
        shutil.rmtree(self._folder)

    def new_database(self):
        self.psql(f"CREATE DATABASE test{(number := next(self._databases))}")
        return f"postgresql://postgres@127.0.0.1:{self.port}/test{number}"

    def psql(self, sql, url=None, *, check=True):
        command = [
            self.bin / "psql",
            "-XAtq",
            "-v",
            "ON_ERROR_STOP=1",
            url or f"postgresql://postgres@127.0.0.1:{self.port}",
        ]
        return subprocess.run(command, input=sql, check=check, capture_output=True, text=True).stdout.strip()


class PgBouncer:
    """In transaction mode, for the users `postgres` and `reader`. It hands out its sessions in turn."""

    def __init__(self, server_port):
        quick.skip_program()
        self._program = shutil.which("pgbouncer", path="/usr/sbin") or find_program("pgbouncer")
        self._server_port, self.port = server_port, free_port()

    def start(self):
        self._folder = Path(tempfile.mkdtemp(prefix="hermes-pgbouncer-"))
        self._folder.chmod(0o755)
        (self._folder / "users").write_text('"postgres" ""\n"reader" ""\n')
        settings = [
            *("[databases]", f"* = host=127.0.0.1 port={self._server_port}", "[pgbouncer]"),
            *("listen_addr = 127.0.0.1", f"listen_port = {self.port}", "unix_socket_dir ="),
            *("auth_type = trust", "auth_file = users", "log_connections = 0", "log_disconnections = 0"),
            *("pool_mode = transaction", "default_pool_size = 4", "server_round_robin = 1", "server_login_retry = 1"),
        ]
        (self._folder / "pgbouncer.ini").write_text("\n".join(settings) + "\n")
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self.process = Process([self._program, "pgbouncer.ini"], cwd=self._folder, user=user)
        self.process.wait_until_listening(f"127.0.0.1:{self.port}")

    def stop(self):
        self.process.close()
        shutil.rmtree(self._folder)

    def before(self, url):
        """The URL that reaches the same database through this pooler."""
        return url.replace(f":{self._server_port}/", f":{self.port}/")


class Mysql:
    """MySQL, or the MariaDB that is installed under $MARIADB_BASEDIR. It reads and writes files only in `files`.

    `authority` is the file of the CA that signed its certificate, which names only 127.0.0.1.
    """

    def __init__(self):
        mariadb = os.environ.get("MARIADB_BASEDIR")
        self.is_mariadb = bool(mariadb)
        self._program = f"{mariadb}/sbin/mariadbd" if mariadb else find_program("mysqld")
        self.port, self._folder = free_port(), Path(tempfile.mkdtemp(prefix="hermes-mysql-"))
        self.files, self.authority = self._folder / "files", self._folder / "ca.pem"
        self.files.mkdir()
        self._databases = itertools.count(1)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self._folder / "server.pem")
        self._flags = [
            "--no-defaults",
            f"--datadir={self._folder}/data",
            *(["--user=root"] if not os.geteuid() else []),
        ]
        if mariadb:
            making = [f"{mariadb}/bin/mariadb-install-db", *self._flags, f"--basedir={mariadb}", "--skip-test-db"]
            making.append("--auth-root-authentication-method=normal")
        else:
            self._flags += ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--skip-log-bin"]
            making = [self._program, *self._flags, "--initialize-insecure"]
        subprocess.run(making, check=True, capture_output=True)

    def start(self):
        settings = [
            *("bind-address=127.0.0.1", f"port={self.port}", f"socket={self._folder}/socket", "loose-mysqlx=OFF"),
            *(f"ssl-{part}={self._folder}/server.pem" for part in ("cert", "key")),
            *(f"secure-file-priv={self.files}", "local-infile=ON", "performance-schema=OFF"),
            *("character-set-server=utf8mb4", "innodb-flush-log-at-trx-commit=0"),
        ]
        self.process = Process([self._program, *self._flags, *(f"--{setting}" for setting in settings)])
        eventually(self._answers, self.process)

    def stop(self):
        self.process.close()

    def remove(self):
        shutil.rmtree(self._folder)

    def new_database(self):
        """The name of an empty database, and of a user with no password who may do anything in it."""
        name = f"test{next(self._databases)}"
        self.run(f"CREATE DATABASE {name}; CREATE USER {name}; GRANT ALL ON {name}.* TO {name}")
        return name

    def url(self, name):
        return f"mysql://{name}@127.0.0.1:{self.port}/{name}"

    def run(self, sql, database=None):
        """Runs any statements as root, and returns the rows of the last."""
        flags = pymysql.constants.CLIENT.MULTI_STATEMENTS
        where = {"host": "127.0.0.1", "port": self.port, "user": "root", "database": database, "ssl_disabled": True}
        with closing(pymysql.connect(**where, autocommit=True, client_flag=flags)) as connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            rows = list(cursor)
            while cursor.nextset():
                rows = list(cursor)
            return rows

    def _answers(self):
        with suppress(pymysql.OperationalError):
            return self.run("SELECT 1")


class RabbitMQ:
    """Its queues outlast `stop` and `start`, until `remove`."""

    def __init__(self):
        self._program, self._epmd = find_program("rabbitmq-server"), find_program("epmd")
        self._folder, self.address = Path(tempfile.mkdtemp(prefix="hermes-mq-")), free_address()
        self.password, self._processes = secrets.token_hex(8), []
        self.url = f"amqp://hermes:{self.password}@{self.address}/"
        (self._folder / "plugins").write_text("[].")
        authority, secure, identity = trustme.CA(), free_address(), self._folder / "server.pem"
        authority.cert_pem.write_to_path(self._folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(identity)
        self.tls_url = f"amqps://hermes:{self.password}@{secure}/?cafile={self._folder}/ca.pem"
        settings = ["default_user = hermes", f"default_pass = {self.password}", f"listeners.ssl.1 = {secure}"]
        settings += [f"ssl_options.{part}file = {identity}" for part in ("cert", "key")]
        (self._folder / "rabbitmq.conf").write_text("\n".join([*settings, "ssl_options.verify = verify_none", ""]))
        self._env = os.environ | {
            "PATH": f"{Path(self._program).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self._folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": self.address.rpartition(":")[2],
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(self._folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self._folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self._folder / "data"),
            "RABBITMQ_LOG_BASE": str(self._folder / "log"),
            "RABBITMQ_PID_FILE": str(self._folder / "pid"),
        }

    def start(self):
        self._processes.append(epmd := Process([self._epmd], env=self._env))
        epmd.wait_until_listening(f"127.0.0.1:{self._env['ERL_EPMD_PORT']}")
        self._processes.append(server := Process([self._program], cwd=self._folder, env=self._env))
        eventually(lambda: server.code is not None or is_listening(self.address), server, seconds=180)
        assert server.code is None, server

    def control(self, *arguments):
        """Runs `rabbitmqctl`, and returns what it prints."""
        command = [find_program("rabbitmqctl"), *arguments]
        return subprocess.run(command, env=self._env, check=True, capture_output=True, text=True).stdout

    def stop(self):
        """With SIGKILL."""
        while self._processes:
            self._processes.pop().close()

    def remove(self):
        shutil.rmtree(self._folder)


class Jaeger(SpanSource):
    """`env` and `http_env` make a process export here, and `url` is the UI.

    The Jaeger on conda-forge has no OTLP receiver, so a relay hands it the spans in Zipkin's format. Attribute values
    therefore come back as text.
    """

    def __init__(self):
        self._program = find_program("jaeger-all-in-one")
        self._query, self._zipkin = free_address(), free_address()
        self.url = f"http://{self._query}"

    def start(self):
        self._relay = Collector(forward=self._hand_on)
        self.env, self.http_env = self._relay.env, self._relay.http_env
        addresses = {"query.http-server": self._query, "collector.zipkin": self._zipkin}
        for unused in ("admin.http", "http-server", "query.grpc-server", "collector.http-server"):
            addresses[unused] = free_address()
        addresses["collector.grpc-server"] = addresses["reporter.grpc"] = free_address()
        flags = [f"--{name}.host-port={address}" for name, address in addresses.items()]
        for encoding in ("jaeger-binary", "jaeger-compact", "zipkin-compact"):
            flags.append(f"--processor.{encoding}.server-host-port={free_address()}")
        # Jaeger traces itself, and would send those spans to the default port of an agent.
        self.process = Process([self._program, "--log-level=warn", *flags], env={"JAEGER_DISABLED": "true"})
        self.process.wait_until_listening(self._query)
        eventually(lambda: is_listening(self._zipkin), self.process)

    def stop(self):
        self._relay.close()
        self.process.close()

    def trace(self, trace_id):
        try:
            (found,) = fetch_json(f"{self.url}/api/traces/{trace_id}")["data"]
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return []
            raise
        return sorted((_from_jaeger(span, found["processes"]) for span in found["spans"]), key=lambda span: span.start)

    def _hand_on(self, spans):
        fetch_json(f"http://{self._zipkin}/api/v2/spans", [_for_zipkin(span) for span in spans])


def _for_zipkin(span):
    tags = {key: value if isinstance(value, str) else json.dumps(value) for key, value in span.attributes.items()}
    fields = {
        "localEndpoint": {"serviceName": span.service},
        "name": span.name,
        "traceId": span.trace_id,
        "id": span.span_id,
        "parentId": span.parent_id,
        "kind": span.kind.upper() if span.kind not in ("internal", "unspecified") else "",
        "timestamp": span.start // 1000,
        "duration": (span.end - span.start) // 1000 or 1,
        "tags": tags | ({"error": "true"} if span.failed else {}),
    }
    return {key: value for key, value in fields.items() if value}


def _from_jaeger(span, processes):
    tags = {tag["key"]: tag["value"] for tag in span["tags"]}
    return Span(
        service=processes[span["processID"]]["serviceName"],
        name=span["operationName"],
        trace_id=span["traceID"].zfill(32),
        span_id=span["spanID"].zfill(16),
        parent_id=next((link["spanID"].zfill(16) for link in span["references"] if link["refType"] == "CHILD_OF"), ""),
        kind=tags.pop("span.kind", "internal"),
        start=span["startTime"] * 1000,
        end=(span["startTime"] + span["duration"]) * 1000,
        failed=bool(tags.pop("error", False)),
        attributes=tags,
    )
