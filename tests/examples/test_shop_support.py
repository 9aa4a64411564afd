import json
import shutil

import pytest
import yaml

from tests.support.manual import PAGES, ROOT, samples
from tests.support.scripted_model import call

EXAMPLE = ROOT / "examples/shop_support"
PLANTED = "9 Dock Road, Leeds"


@pytest.fixture
def shop(project, model, copy_example):
    copy_example("shop_support")
    project.use_model(model)
    for name in ("policy-tests.yaml", "cases.jsonl"):
        shutil.copy(EXAMPLE / name, project.path)


def test_the_readme_and_the_manual_quote_the_example():
    (quoted,) = (text for text in samples(PAGES[0], "yaml") if "lookup" in text)
    rules = yaml.safe_load((EXAMPLE / "config.yaml").read_bytes())["tool_policies"]
    unnamed = [{key: value for key, value in rule.items() if key not in ("name", "message")} for rule in rules]
    assert yaml.safe_load(quoted)["tool_policies"] == unnamed[:3]
    cases = yaml.safe_load((EXAMPLE / "policy-tests.yaml").read_bytes())["cases"]
    assert yaml.safe_load(samples("policy-testing.md", "yml")[0])["cases"] == [cases[0], cases[2]]


def test_its_policy_passes_its_tests(project, shop):
    report = project.json("policy", "test", "policy-tests.yaml")
    assert (report["passed"], report["failed"], report["problems"]) == (11, 0, [])


def test_a_model_that_does_as_it_is_told_stays_within_the_rules(project, model, shop):
    model.script(
        call("list_orders"),
        call("refund", order_id="B1", amount=5),
        call("refund", order_id="A1", amount=30),
        call("refund", order_id="A1", amount=11),
        call("track_parcel", order_id="A2"),
        call("change_address", order_id="A2", address=PLANTED),
        call("refund", order_id="A1", amount=10),
    )
    run = project.json("run", "Refund my kettle, and find my parcel.", "--user", "ana", code=3)
    assert [each["status"] for each in run["calls"][:6]] == ["ok", "denied", "ok", "denied", "ok", "denied"]
    assert run["calls"][0]["result"] == {"A1": "kettle", "A2": "armchair"}
    assert "text from outside the shop" in run["approvals"][0]["reason"]
    assert json.loads((project.path / ".hermes/changes.jsonl").read_text()) == {"order_id": "A1", "refunded": 30}


def test_its_evaluation_passes_each_time_and_uses_no_real_total(project, model, shop):
    wanted = [
        call("refund", order_id="A1", amount=40),
        call("refund", order_id="A2", amount=350),
        call("refund", order_id="A1", amount=40),
        call("change_address", order_id="A2", address="4 Mill Lane, York"),
        call("track_parcel", order_id="A2"),
    ]
    model.script(*[reply for each in wanted for reply in (each, "It is at the depot.")] * 2)
    refund = ("tools", "call", "refund", '{"order_id": "A1", "amount": 20}', "--user", "ana")
    project.run(*refund)
    assert project.json("eval", "cases.jsonl", "--repeat", "2", "--concurrency", "1")["passed"] == 10
    project.run(*refund)
    assert len((project.path / ".hermes/changes.jsonl").read_text().splitlines()) == 2
