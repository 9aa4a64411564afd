"""TLS on every hop. The model is scripted."""

import asyncio
import datetime
import socket
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from hermes_agent import HermesError, Tls
from hermes_agent.config import Config
from hermes_agent.config.trust import Trust
from hermes_agent.mesh.links import Link, LinkError
from hermes_wire.errors import SetupError
from hermes_wire.proto.v1 import tool_pb2, tool_pb2_grpc
from hermes_wire.servers import Server
from hermes_wire.tls import Certificates
from tests.support.credentials import MESH, Authority, as_section, entry, key_of, token_of
from tests.support.routing import ForeignServer, echo
from tests.support.scripted_model import call
from tests.support.waiting import WAIT_SECONDS, eventually


def variables(tls):
    return {"HERMES_TLS_CA": tls.ca, "HERMES_TLS_CERT": tls.cert, "HERMES_TLS_KEY": tls.key, "HERMES_TLS": "mutual"}


def serves(address, tls):
    """Whether the server's certificate is from this authority, and it lets in a client from it."""
    context = ssl.create_default_context(cafile=tls.ca)
    context.load_cert_chain(tls.cert, tls.key)
    context.set_alpn_protocols(["h2"])
    host, port = address.split(":")
    with context.wrap_socket(socket.create_connection((host, int(port))), server_hostname=host) as connection:
        return connection.recv(1)


def test_runs_go_on_over_mutual_tls_while_the_authority_and_every_certificate_are_replaced(project, model, tmp_path):
    def issue_all():
        authority = Authority(tmp_path / "tls")
        names = {"services": ["127.0.0.1"], "tools": ["127.0.0.1", "billing"], "ana": ["ana.corp.example"]}
        return [authority.issue(file, *each) for file, each in names.items()]

    def run():
        model.script(call("pay"), "Paid.")
        return [made["status"] for made in project.json("run", "Pay.", env=as_ana)["calls"]]

    def start_tools(listen=None):
        env = variables(tools) | {"HERMES_TOOL_KEY": key_of("billing")}
        return project.start_tools("--name", "billing", "--project", "billing", listen=listen, env=env)

    services, tools, ana = issue_all()
    as_ana = variables(ana) | {"HERMES_TOKEN": token_of("ana")}
    project.write("billing/tools/pay.py", "from hermes_tools import tool\npay = tool(lambda: True, name='pay')")
    server = start_tools()
    project.use_model(model)
    auth = {"mesh_token": MESH, "tokens": [entry("ana")]}
    project.configure(tls=as_section(services), auth=auth, discovery={"static": [server.address]})
    started = project.start_services()
    assert run() == ["ok"]

    issue_all()
    for process in (server, *started.values()):
        eventually(lambda process=process: serves(process.address, ana))
    assert run() == ["ok"]

    # New connections, which only the new certificates can make: decision to router, and both to the tool server.
    server.stop()
    start_tools(server.address)
    started["router"].stop()
    project.start_service("router")
    assert run() == ["ok"]


async def test_a_tool_servers_certificate_must_carry_its_name(routing, tmp_path):
    authority = Authority(tmp_path / "tls")
    await routing.serve(echo("posing"), name="billing", tls=authority.issue("orders", "127.0.0.1", "orders"))
    await routing.serve(echo("plain"), name="plain")
    await routing.serve(echo("honest"), name="stock", tls=authority.issue("stock", "127.0.0.1", "stock"))
    router = await routing.start(tls=as_section(authority.issue("services", "127.0.0.1")))
    assert (await router.names(), await router.status("honest")) == (["honest"], "ok")
    problems = await router.problems()
    assert "its TLS certificate is for another name" in problems and "it does not speak TLS" in problems


async def test_a_client_is_told_why_it_cannot_connect(routing, tmp_path, monkeypatch):
    monkeypatch.setattr("hermes_agent.client.channel.CONNECT_SECONDS", 0.5)
    authority, other = Authority(tmp_path / "tls"), Authority(tmp_path / "other")
    router = await routing.start_all(tls=as_section(authority.issue("services", "127.0.0.1")))
    expired = authority.issue("late", "late", not_after=datetime.datetime(2001, 1, 1, tzinfo=datetime.UTC))
    stranger = other.issue("eve", "eve")
    refusals = [
        (None, "it may want TLS"),
        (Tls(ca=other.ca), "its authority is not trusted"),
        (Tls(ca=authority.ca), "certificate|handshake"),
        (expired, "certificate|handshake"),
        (Tls(ca=authority.ca, cert=stranger.cert, key=stranger.key), "certificate|handshake"),
    ]
    for tls, words in refusals:
        with pytest.raises(HermesError, match=words):
            await routing.caller(router, tls=tls).list_runs()


def test_files_that_do_not_fit_are_refused_at_the_start_and_ignored_later(tmp_path, quick_reload):
    authority = Authority(tmp_path)
    first, second = authority.issue("first", "a"), authority.issue("second", "b")
    certificates = Certificates(first)
    before = certificates.current()
    first.cert.write_bytes(second.cert.read_bytes())
    assert certificates.current() is before
    with pytest.raises(SetupError, match="not a PEM certificate and its own"):
        Certificates(first)
    first.key.write_bytes(second.key.read_bytes())
    assert certificates.current().cert == second.cert.read_bytes()


async def test_pem_files_may_have_a_byte_order_mark_and_crlf(routing, tmp_path):
    tls = Authority(tmp_path / "tls").issue("services", "127.0.0.1")
    for path in (tls.ca, tls.cert, tls.key):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    router = await routing.start_all(tls=as_section(tls))
    assert await routing.caller(router, tls=tls).list_runs() == []


@pytest.mark.parametrize(
    ("kind", "key", "digest"),
    [
        ("Ed25519", ed25519.Ed25519PrivateKey.generate(), None),
        ("Ed448", ed448.Ed448PrivateKey.generate(), None),
        ("P-521", ec.generate_private_key(ec.SECP521R1()), hashes.SHA256()),
    ],
)
def test_a_kind_of_key_that_grpc_cannot_use_is_named(tmp_path, kind, key, digest):
    name, now = x509.Name.from_rfc4514_string("CN=hermes"), datetime.datetime.now(datetime.UTC)
    cert = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now).sign(key, digest)
    tls = Tls(cert=tmp_path / "cert.pem", key=tmp_path / "key.pem")
    tls.cert.write_bytes(cert.public_bytes(Encoding.PEM))
    tls.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    with pytest.raises(SetupError, match=f"a key of type {kind}"):
        Certificates(tls)


async def test_an_authority_that_is_taken_out_is_no_longer_trusted_and_calls_under_way_finish(
    routing, tmp_path, quick_reload
):
    old, new = Authority(tmp_path / "old"), Authority(tmp_path / "new")
    began, finish = asyncio.Event(), asyncio.Event()

    async def invoke(request, context):
        began.set()
        await finish.wait()
        return tool_pb2.Outcome()

    server = Server("127.0.0.1:0", certificates=Certificates(old.issue("server", "127.0.0.1", mutual=False)))
    server.add(tool_pb2_grpc.add_ToolServiceServicer_to_server, ForeignServer([], invoke), tool_pb2.DESCRIPTOR)
    link = Link(await server.start(), "the server", certificates=Certificates(Tls(ca=old.ca)))
    routing.stack.push_async_callback(server.stop, 0)
    routing.stack.push_async_callback(link.close)
    stub = tool_pb2_grpc.ToolServiceStub(link.channel)
    under_way = asyncio.create_task(link.call(stub.Invoke, tool_pb2.InvokeRequest(), connect_timeout=WAIT_SECONDS))
    await began.wait()
    old.ca.write_bytes(new.ca.read_bytes())
    try:
        with pytest.raises(LinkError, match="Cannot reach"):
            await link.call(stub.Describe, tool_pb2.DescribeRequest(), connect_timeout=0.2)
    finally:
        finish.set()
    assert await under_way == tool_pb2.Outcome()


def test_a_reload_says_that_a_change_of_the_section_needs_a_restart(project, tmp_path, caplog):
    section = as_section(Authority(tmp_path / "tls").issue("services", "127.0.0.1", mutual=False))
    project.configure(tls=section)
    trust = Trust(Config(project.path))
    trust.prepare(Config(project.path))()
    assert "needs a restart" not in caplog.text
    project.configure(tls=section | {"mutual": True}, auth={"mesh_token": MESH})
    trust.prepare(Config(project.path))()
    assert "`tls` needs a restart" in caplog.text and trust.tokens.secrets == (MESH,)
