"""Real Consul with ACLs and mutual TLS, and the policies that docs/security.md gives."""

import re
from pathlib import Path

import pytest

from tests.support.credentials import Authority
from tests.support.ports import free_port
from tests.support.routing import echo
from tests.support.servers import Consul
from tests.support.waiting import eventually_async

ROOT_TOKEN = "3e5f0c1a-7b1d-4c55-9d0e-2a6f8b4c9e71"
MANUAL = (Path(__file__).parents[2] / "docs" / "security.md").read_text()


@pytest.fixture
def guarded(tmp_path, monkeypatch):
    authority, port = Authority(tmp_path / "tls"), free_port()
    own, client = authority.issue("consul", "127.0.0.1"), authority.issue("client", "client")
    # Newer versions call this token `initial_management`, and still take the old name.
    acl = f'acl {{ enabled = true, default_policy = "deny", tokens {{ master = "{ROOT_TOKEN}" }} }}'
    files = [f'ca_file = "{own.ca}"', f'cert_file = "{own.cert}"', f'key_file = "{own.key}"']
    consul = Consul([acl, *files, "verify_incoming_https = true", f"ports {{ https = {port} }}"], ROOT_TOKEN)
    for name, path in {"CACERT": client.ca, "CLIENT_CERT": client.cert, "CLIENT_KEY": client.key}.items():
        monkeypatch.setenv(f"CONSUL_{name}", str(path))
    consul.secure_url = f"https://127.0.0.1:{port}"
    try:
        consul.start()
        yield consul
    finally:
        consul.stop()


async def test_a_server_cannot_register_under_anothers_name(routing, guarded, monkeypatch, caplog):
    def use_token(name, rules):
        guarded.put("acl/policy", {"Name": name, "Rules": rules})
        monkeypatch.setenv("CONSUL_HTTP_TOKEN", guarded.put("acl/token", {"Policies": [{"Name": name}]})["SecretID"])

    for_router, for_billing = re.findall(r"```hcl\n(.*?)```", MANUAL, re.DOTALL)
    use_token("billing", for_billing)
    await routing.serve(echo("posing"), name="orders", consul=guarded.secure_url)
    await routing.serve(echo("honest"), name="billing", consul=guarded.secure_url)
    assert "Cannot register in Consul" in caplog.text and "Permission denied" in caplog.text
    assert not guarded.instances("orders")

    use_token("router", for_router)
    router = await routing.start(discovery={"consul": guarded.secure_url})
    assert await eventually_async(router.names) == ["honest"]
    assert await router.status("honest") == "ok"
