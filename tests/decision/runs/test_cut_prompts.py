"""Servers that cut a long prompt without an error, and servers whose counts only look as if they did."""

import json
import os
from contextlib import closing

import pytest

from hermes_agent import Step, Text
from hermes_agent.decision.loop import estimates
from hermes_agent.decision.loop.steps import Overflowed, TokensSpent
from hermes_agent.decision.models import registry
from tests.support.mesh import mesh
from tests.support.scripted_model import ScriptedModel, call, http_error, reply

WINDOW = 4096
LONG_TASK = "Read all of this. " * 1500
RUSSIAN_TASK = "Прочитайте внимательно этот текст. " * 500


def size(request):
    return len(request.raw.decode()) // 4


def unrounded(count):
    """Steps over the round numbers that draw a probe. A size meets one by chance: it varies with ids and the date."""

    def counted(request):
        tokens = count(request)
        return tokens + 2 * (tokens % 1024 in (0, 1023) or tokens % 1000 in (0, 999))

    return counted


def is_probe(request):
    return request.texts("user")[-1] == "Say OK."


def is_for_notes(request):
    return "Write the notes" in request.texts("user")[-1]


class Server:
    """Fills six times and answers. Given a prompt over its window, it makes things up, and reports `kept`."""

    def __init__(self, kept=size, count=None, window=WINDOW, thought=""):
        self.kept, self.count, self.window, self.thought = kept, count or unrounded(size), window, thought
        self.sizes, self.cut, self.counted = list(range(4000, 4006)), [], 0

    def __call__(self, request):
        is_cut = size(request) > self.window
        if is_probe(request):
            parts = ["OK"]
        elif is_cut:
            self.cut.append(request)
            parts = ["A guess.", *([call("send", text="a guess")] if request.tools else [])]
        elif is_for_notes(request):
            parts = ["Some are filled."]
        else:
            parts = [call("fill", size=self.sizes.pop())] if self.sizes and request.tools else ["Done."]
        tokens = (self.kept if is_cut else self.count)(request)
        self.counted += tokens
        made = reply(*parts, usage=(tokens, 5))
        made.deltas[0] |= {"reasoning_content": self.thought} if self.thought else {}
        return made


@pytest.fixture(autouse=True)
def patient(project, model, office):
    project.configure(agents={"default": {"no_progress_threshold": 0}})


async def watched(running, task="Go."):
    """The run, the texts of its notices about the window, and the text that a watcher is left with."""
    *events, run = [event async for event in running.client.stream(task)]
    notices = [event.notice for event in events if isinstance(event, Step) and event.notice]
    shown = ""
    for event in (event for event in events if isinstance(event, Text)):
        shown = "" if event.restarted else shown + event.text
    return run, [notice.text for notice in notices if notice.kind == "overflowed"], shown


CUTS = {
    "keeps its window": lambda _: WINDOW,
    "keeps half of it": lambda _: WINDOW // 2 + 2,
    "drops whole messages": lambda request: WINDOW - 100 if is_probe(request) else 1234,
}


@pytest.mark.parametrize("cuts", CUTS)
async def test_a_reply_to_a_cut_prompt_is_dropped_and_later_runs_know_the_window(project, model, office, cuts):
    model.always(server := Server(CUTS[cuts]))
    async with mesh(project, office.tools) as running:
        run, (notice,), shown = await watched(running)
        assert (run.answer, [made.tool for made in run.calls], len(server.cut)) == ("Done.", ["fill"] * 6, 1)
        assert "cut the prompt" in notice and "guess" not in shown
        assert run.usage.input_tokens == server.counted
        assert sum(b"guess" in request.raw for request in model.requests) == 0

        model.always(server := Server(CUTS[cuts]))
        run, notices, _ = await watched(running)
    assert (run.answer, notices, server.cut) == ("Done.", [], [])


async def test_the_next_process_knows_the_window_until_another_is_configured(project, model, office, either_store):
    cuts = []
    for settings in ({}, {}, {"context_window": 64_000}):
        project.use_model(model, **settings)
        model.always(server := Server(CUTS["keeps its window"]))
        async with mesh(project, office.tools) as running:
            assert (await running.client.run("Go.")).answer == "Done."
        cuts.append(len(server.cut))
    assert cuts == [1, 0, 1]


async def test_a_slow_watcher_too_is_told_that_the_text_restarts(new_journal):
    journal = await new_journal()
    following = journal.follow(journal.state.seq)
    journal.write("A guess.")
    assert (await anext(following)).text == "A guess."
    journal.discard()
    journal.append(TokensSpent())
    journal.append(Overflowed(provider="p", window=WINDOW, cut=True))
    await journal.commit()
    _, restart, dropped = [await anext(following) for _ in range(3)]
    assert restart.restarted and dropped.step.cut


async def test_a_window_that_was_learnt_lapses(project, model, office, monkeypatch):
    monkeypatch.setattr(registry, "REMEMBERED_SECONDS", 0)
    async with mesh(project, office.tools) as running:
        model.always(Server(CUTS["keeps its window"]))
        await running.client.run("Go.")
        model.always(Server(window=64_000))
        model.requests.clear()
        await running.client.run("Go.")
    assert len(model.requests) == 7


@pytest.mark.parametrize("cuts", CUTS)
@pytest.mark.parametrize("task", [LONG_TASK, "请仔细阅读这些文字。" * 4000], ids=["English", "Chinese"])
async def test_a_task_that_cannot_fit_fails_and_names_the_cause(project, model, office, cuts, task):
    model.always(Server(CUTS[cuts]))
    async with mesh(project, office.tools) as running:
        run = await running.client.run(task)
    assert (run.state, run.answer, run.calls) == ("failed", None, [])
    assert "silently cut a prompt" in run.error and "`context_window`" in run.error


async def test_a_slight_cut_is_noticed_where_the_estimate_is_below_the_window(project, model, office):
    model.always(server := Server(CUTS["keeps its window"]))
    async with mesh(project, office.tools) as running:
        run = await running.client.run("some word " * 1600)
    assert estimates.tokens(server.cut[0].raw) < WINDOW
    assert (run.state, run.calls) == ("failed", [])


async def test_a_slight_cut_is_noticed_with_a_tokenizer_that_counts_more_than_most(project, model, office):
    server = Server(lambda _: 8192, count=lambda request: 2 * size(request))
    server.sizes = list(range(5300, 5306))
    model.always(server)
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.")
    assert size(server.cut[0]) < 1.2 * WINDOW
    assert (run.answer, [made.tool for made in run.calls]) == ("Done.", ["fill"] * 6)


async def test_a_fallback_takes_a_task_that_cannot_fit(project, model, office):
    model.always(Server(CUTS["keeps its window"]))
    with closing(ScriptedModel()) as backup:
        backup.script("From the backup.")
        project.configure(models={"default": model.settings | {"fallback": "backup"}, "backup": backup.settings})
        async with mesh(project, office.tools) as running:
            run, _, shown = await watched(running, LONG_TASK)
    assert (run.answer, run.calls, "guess" in shown) == ("From the backup.", [], False)


async def test_notes_on_a_record_that_was_cut_are_dropped_too(project, model, office):
    project.use_model(model, context_window=8000)
    async with mesh(project, office.tools) as running:
        for _ in range(4):
            model.script("Noted.")
            await running.client.run("Keep this in mind. " * 300, session="s")
        model.always(server := Server(CUTS["keeps half of it"], window=3000))
        run = await running.client.run("Keep this in mind. " * 300, session="s")
    assert is_for_notes(server.cut[0])
    assert (run.answer, sum(b"guess" in request.raw for request in model.requests)) == ("Done.", 0)


@pytest.mark.parametrize("refuses", ["a low limit", "everything"])
async def test_a_suspect_reply_is_not_acted_on_when_its_probe_is_refused(project, model, office, refuses):
    server = Server(CUTS["keeps its window"])

    def answer(request):
        is_refused = is_probe(request) and (refuses == "everything" or "max_tokens" in request.body)
        return http_error(400, "Not so.") if is_refused else server(request)

    model.always(answer)
    async with mesh(project, office.tools) as running:
        run = await running.client.run(LONG_TASK)
    assert (run.state, run.calls) == ("failed", [])
    assert ("Not so." if refuses == "everything" else "silently cut") in run.error


def uncached():
    """Counts only what follows the longest beginning that a request shares with an earlier one."""
    seen = [""]

    def count(request):
        text = json.dumps([request.body.get("tools"), request.messages])
        cached = max(len(os.path.commonprefix([text, earlier])) for earlier in seen)  # noqa: RUF071 - These are not paths.
        seen.append(text)
        return (len(text) - cached) // 4

    return count


# Each has the server's options, a task, and the most probes that it may cost.
WHOLE = {
    "counts it all": ({}, LONG_TASK, 0),
    "counts what was estimated": ({"count": unrounded(lambda request: estimates.tokens(request.raw))}, LONG_TASK, 0),
    "reports nothing": ({"count": lambda _: 0}, LONG_TASK, 0),
    "reports a small placeholder": ({"count": lambda _: 10}, LONG_TASK, 0),
    "reports a placeholder above the first prompt": ({"count": lambda _: 2000}, "Go.", 0),
    "reports a placeholder below it": ({"count": lambda _: 1000}, LONG_TASK, 2),
    "counts messages": ({"count": lambda request: 300 + len(request.messages)}, LONG_TASK, 2),
    "counts in another unit": ({"count": lambda request: size(request) // 3}, LONG_TASK * 4, 5),
    "leaves cached tokens out": ({"count": uncached()}, LONG_TASK, 3),
    "is given digits": ({}, "1,2,3,4," * 2000, 0),
    "is given Russian": ({}, RUSSIAN_TASK, 0),
    "counts a round number by chance": (
        {"count": lambda request: 10_999 if 10_500 < size(request) < 11_500 else unrounded(size)(request)},
        RUSSIAN_TASK,
        1,
    ),
    "leaves reasoning out": (
        {"thought": "Hmm. " * 4000, "count": unrounded(lambda request: len(request.raw.replace(b"Hmm. ", b"")) // 4)},
        "Go.",
        0,
    ),
}


@pytest.mark.parametrize("case", WHOLE)
async def test_a_prompt_that_was_read_whole_loses_no_reply(project, model, office, case):
    options, task, most_probes = WHOLE[case]
    model.always(Server(window=10**6, **options))
    async with mesh(project, office.tools) as running:
        run, notices, _ = await watched(running, task)
    probes = sum(map(is_probe, model.requests))
    assert (run.answer, len(run.calls), notices, len(model.requests) - probes) == ("Done.", 6, [], 7)
    assert probes <= most_probes


async def test_a_server_that_refuses_a_long_probe_is_not_one_that_cuts(project, model, office):
    model.script(reply("Done.", usage=(345, 5)), http_error(400, "The prompt is too long."))
    async with mesh(project, office.tools) as running:
        assert (await running.client.run(LONG_TASK)).answer == "Done."
