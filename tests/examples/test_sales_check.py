import json
from contextlib import closing

from examples.sales_check.make_sample import make_sample
from tests.support.scripted_model import call
from tests.support.web import WebServer


def test_the_alert_is_posted_only_after_approval(project, model, copy_example):
    def receive(exchange):
        posted.append(json.loads(exchange.body)["text"])
        exchange.send(200, b"")

    def alert(request):
        return call("post_alert", text="Sales changed by {change_percent}%.".format(**request.observations[0]["data"]))

    posted = []
    copy_example("sales_check")
    project.use_model(model)
    make_sample(project.path / "sales.db")
    model.script(call("compare_sales"), alert, "Posted.")
    with closing(WebServer(receive)) as webhook:
        project.env["ALERT_WEBHOOK"] = webhook.url
        (approval,) = project.json("run", "Check yesterday's sales.", code=3)["approvals"]
        assert posted == []
        assert project.json("approvals", "approve", approval["approval_id"])["answer"] == "Posted."
    assert posted == ["Sales changed by -40%."]
