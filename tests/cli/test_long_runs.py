from tests.support.scripted_model import call


def test_a_plan_a_compaction_and_a_warning_are_shown_and_the_session_can_be_reset(project, model):
    project.use_model(model, context_window=2500)
    project.configure(agents={"default": {"plan": True, "max_steps": 20}})
    project.add_tools('@tool(effect="read")\ndef page(n: int) -> str:\n    return "word " * 200')
    pages = iter([1, 2, 3, 4, 5, 5, 5])

    def decide(request):
        if not request.tools:
            return "Some pages are read."
        return call("page", n=n) if (n := next(pages, None)) else "All read."

    model.script(call("plan", kind="query", parameters={"pages": 5}, steps=["Read \x1b[2Jthem.", "Tell."]))
    model.always(decide)
    live = project.run("run", "Read the book.", "--session", "s", "--step", "Start at 1.").stdout
    assert "1. Start at 1." in model.requests[0].texts("user")[0]
    assert '· Plan (query) {"pages":5}\n  1. Read \\x1b[2Jthem.\n  2. Tell.\n→ page' in live
    assert "· Earlier steps were compacted into a summary.\n" in live
    assert "! The model is told: You are repeating calls" in live

    (run,) = project.json("runs", "list")
    shown = project.run("runs", "show", run["run_id"]).stdout
    assert ("── Plan (query)" in shown, "plan is noted" in shown, "\x1b" in shown) == (True, False, False)
    assert "Some pages are read." in shown
    assert "You are repeating calls" in shown
    assert project.json("sessions", "reset", "s") == {"runs": 1}
