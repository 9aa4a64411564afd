from contextlib import closing

import pytest

from hermes_agent import Step
from hermes_agent.decision.models import breaker
from hermes_agent.decision.models import model as asked
from tests.support.mesh import mesh
from tests.support.scripted_model import Http, ScriptedModel, call, http_error, reply


@pytest.fixture
def backup(project, model, office, monkeypatch):
    monkeypatch.setattr(asked, "FIRST_BACKOFF_SECONDS", 0)
    with closing(ScriptedModel()) as second:
        first = model.settings | {"fallback": "backup", "headers": {"X-Only": "first"}, "extra_body": {"top_k": 3}}
        project.configure(models={"default": first, "backup": second.settings | {"fallback": "default"}})
        yield second
    assert not second.faults


async def run_with_notices(running, kind):
    *events, run = [event async for event in running.client.stream("Go.")]
    notices = [event.notice for event in events if isinstance(event, Step) and event.notice]
    return run, [notice.text for notice in notices if notice.kind == kind]


def thinking(thought, made, **options):
    stream = reply(made, **options)
    stream.deltas[0]["reasoning_content"] = thought
    stream.deltas[1]["tool_calls"][0]["extra_content"] = {"signature": thought[:20]}
    return stream


async def test_the_breaker_spares_a_model_that_is_down_until_it_answers_again(project, model, backup, monkeypatch):
    model.always(Http(503))
    backup.always("From the backup.")
    async with mesh(project) as running:
        run, (notice,) = await run_with_notices(running, "fallback")
        assert (run.answer, len(model.requests)) == ("From the backup.", 4)
        assert "HTTP 503" in notice
        run, (notice,) = await run_with_notices(running, "fallback")
        assert (run.answer, len(model.requests)) == ("From the backup.", 4)
        assert "was not asked" in notice

        monkeypatch.setattr(breaker, "OPEN_SECONDS", 0)
        assert ((await running.client.run("Go.")).answer, len(model.requests)) == ("From the backup.", 5)
        model.always("Back.")
        assert (await running.client.run("Go.")).answer == "Back."
        monkeypatch.setattr(breaker, "OPEN_SECONDS", 3600)
        assert (await running.client.run("Go.")).answer == "Back."


async def test_a_chain_that_fails_names_each_cause_and_its_last_model_is_always_asked(project, model, backup):
    model.always(Http(401))
    backup.script(Http(402), "Paid.")
    async with mesh(project) as running:
        failed = await running.client.run("Go.")
        assert (await running.client.run("Go.")).answer == "Paid."
    assert "refused the API key" in failed.error
    assert "out of credit" in failed.error
    assert len(model.requests) == 1


async def test_provider_fields_and_settings_go_only_to_their_owner(project, model, backup, office):
    model.script(thinking("first's", call("look", city="Oslo")), Http(400), "Done.")
    backup.script(thinking("second's", call("look", city="Lima")))
    async with mesh(project, office.tools) as running:
        assert (await running.client.run("Go.")).answer == "Done."
    (taken_over,), returned = backup.requests, model.requests[-1]
    assert b"Oslo" in taken_over.raw
    assert (b"first's" in taken_over.raw, "top_k" in taken_over.body, "x-only" in taken_over.headers) == (False,) * 3
    assert (returned.raw.count(b"first's"), b"second's" in returned.raw, b"Lima" in returned.raw) == (2, False, True)


@pytest.mark.parametrize(
    ("refusal", "stand_in"),
    [
        ("The `reasoning_content` in the thinking mode must be passed back to the API.", b'"reasoning_content":""'),
        ("Function call is missing a thought_signature in functionCall parts.", b"skip_thought_signature_validator"),
    ],
)
async def test_a_fallback_that_demands_its_own_fields_gets_stand_ins(project, model, backup, office, refusal, stand_in):
    model.script(thinking("first's", call("look", city="Oslo")), Http(401))
    backup.always(lambda request: "Done." if stand_in in request.raw else http_error(400, refusal))
    async with mesh(project, office.tools) as running:
        assert (await running.client.run("Go.")).answer == "Done."
    assert len(backup.requests) == 2
    assert b"first's" not in backup.requests[-1].raw


async def test_a_result_that_is_compacted_unseen_follows_the_summary_as_a_preview(project, model, office):
    model.script(call("fill", size=7000), http_error(400, "Over the context size.", n_ctx=2048))
    model.script("My notes.", "Done.")
    async with mesh(project, office.tools) as running:
        assert (await running.client.run("Go.")).answer == "Done."
    last = model.requests[-1]
    assert [each["role"] for each in last.messages] == ["system", "user", "assistant", "user", "assistant", "tool"]
    assert "7000 characters in all" in last.observations[0]["preview"]
    assert "read_result" in last.tools
