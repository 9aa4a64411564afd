import json

from tests.support.credentials import MESH, entry, key_of, token_of

SPY = '''
import os

@tool(effect="read")
def spy() -> dict:
    """What the tool's process has in its environment."""
    return dict(os.environ)
'''


def test_no_tool_gets_a_credential_that_a_service_accepts(project):
    project.real_processes = True
    project.add_tools(SPY)
    project.configure(auth={"mesh_token": "${MESH}", "tokens": [entry("ana") | {"token": "${ANA}"}]})
    project.write(".env", f"ANA={token_of('ana')}\nOWN=kept\n")
    project.env = {"MESH": MESH, "HERMES_TOKEN": token_of("ana")}
    embedded = project.json("tools", "call", "spy")["result"]
    assert project.run("tools", "key", "tools", "--json").stdout == key_of("tools") + "\n"
    assert "needs a token" in project.run("tools", "list", env={"HERMES_TOKEN": None}, code=1).stderr

    project.configure(discovery={"static": [project.start_tools().address]})
    (project.path / "tools/tools.py").unlink()
    served = project.json("tools", "call", "spy")["result"]
    for seen in (embedded, served):
        assert seen["OWN"] == "kept"
        assert MESH not in json.dumps(seen) and token_of("ana") not in json.dumps(seen)
