"""Runs the weather task through `hermes run`, then shows what it stored and the spans that it sent."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rich.console import Console

from examples import local_model
from examples.demo import TASK, collector, forward, scripted_model, trace_tree

PROJECT = Path(__file__).parents[1] / "weather"
REMINDERS = PROJECT / ".hermes" / "reminders.jsonl"
STOP_SECONDS = 10

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(label: str, text: str = "") -> None:
    console.print(f"\n{label}", style="bold", end=" " if text else "")
    console.print(text)


@contextmanager
def chosen_model() -> Iterator[Mapping[str, str]]:
    """The user's model, else the small real one, else a script. Gives the settings that select it."""
    if os.environ.get("LLM_BASE_URL") or (os.environ.get("LLM_API") and os.environ.get("LLM_MODEL")):
        place = "your LLM_BASE_URL" if os.environ.get("LLM_BASE_URL") else "the provider of your LLM_API"
        say("Model:", f"{os.environ.get('LLM_MODEL') or 'the one'} at {place}.")
        yield {}
        return
    with ExitStack() as stack:
        try:
            settings = local_model.settings(stack.enter_context(local_model.serve()))
            say("Model:", f"{local_model.DESCRIPTION}, on this machine.")
            console.print("It manages simple tasks only. To use a better one, set LLM_BASE_URL and LLM_MODEL.")
        except local_model.Unavailable as error:
            say("The small real model is not available:", str(error))
            settings = stack.enter_context(scripted_model.serve())
            say("Model:", "SCRIPTED, not a language model. The services, the tools and the trace are real.")
        yield settings


def hermes_run(environment: Mapping[str, str]) -> int:
    """Its own session keeps the terminal's Ctrl-C from it, so it is told to stop exactly once, from here."""
    command = [str(Path(sys.executable).with_name("hermes")), "run", TASK, "--project", str(PROJECT)]
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            return process.wait()
        finally:
            try:
                process.send_signal(signal.SIGINT)
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                pass
            finally:
                process.kill()


def stored_reminders() -> list[str]:
    return REMINDERS.read_text(encoding="utf-8").splitlines() if REMINDERS.exists() else []


def show_reminders(lines: list[str]) -> None:
    if not lines:
        say("No reminder was stored.")
        return
    say("Stored", f"in {os.path.relpath(REMINDERS)}:")
    for reminder in map(json.loads, lines):
        console.print(f"  {reminder['time']}  {reminder['text']}")


def show_trace(batches: list[collector.Batch]) -> None:
    traces = trace_tree.by_trace(batches)
    if not traces:
        say("No span arrived.")
        return
    for trace_id, spans in traces.items():
        say("Trace", f"{trace_id}: {len(spans)} spans from {len({span.service for span in spans})} services")
        console.print(trace_tree.render(spans))
    if forward.wanted():
        say("Your collector:", forward.send(batches))


def demo() -> int:
    earlier = len(stored_reminders())
    with chosen_model() as model_settings, collector.serve() as received:
        say("Task:", f"{TASK} (The forecast is sample data.)\n")
        environment = {**received.redirect(os.environ), **model_settings}
        environment.pop("HERMES_ADDRESS", None)  # the task is for this project, not for a mesh elsewhere
        status = hermes_run(environment)
    reminders = stored_reminders()[earlier:]
    show_reminders(reminders)
    show_trace(received.batches)
    return 0 if status == 0 and reminders else max(status, 1)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(demo())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
