"""Counts the input tokens of multi-step tasks, against passing every result on whole. The model is scripted."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import report, token_tasks
from benchmarks.processes import BenchmarkError
from benchmarks.token_tasks import Lookup, Task
from examples.local_model.weights import REPOSITORY
from hermes_agent import Agent
from hermes_agent.testing import ScriptedModel, call

TARGET = 0.8
READ = "read_result"

Json = dict[str, Any]
Count = Callable[[str], int]


@dataclass(frozen=True)
class Figures:
    """Each request's input tokens."""

    name: str
    whole: list[int]
    hermes: list[int]

    @property
    def saving(self) -> float:
        return 1 - sum(self.hermes) / sum(self.whole)


def tokenizer() -> Count:
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from tokenizers import Tokenizer

        wanted = REPOSITORY, "tokenizer.json"
        loaded = Tokenizer.from_file(try_to_load_from_cache(*wanted) or hf_hub_download(*wanted))
    except Exception as error:  # the hub and its HTTP client share no narrower base
        raise BenchmarkError(f"there is no tokenizer ({error}). `make local-model` installs its packages.") from None
    return lambda text: len(loaded.encode(text))


def measure(task: Task, count: Count) -> Figures:
    """Raises BenchmarkError unless the model saw every fact, and could page through all of every result."""
    sent = _run(task, _search)
    _run(task, _page_through)
    whole = list(_passed_on_whole(task, sent))
    return Figures(task.name, [_tokens(body, count) for body in whole], [_tokens(body, count) for body in sent])


def _search(lookup: Lookup, seen: Json) -> Any:
    """What a script yields is the model's reply, and it is sent that call's observation."""
    if "ref" in seen:
        seen = yield call(READ, ref=seen["ref"], search=lookup.search)
    if lookup.fact not in _dump(seen):
        raise BenchmarkError(f"a search of {lookup.tool} for {lookup.search} did not show {lookup.fact}.")


def _page_through(lookup: Lookup, seen: Json) -> Any:
    parts: list[Any] = [] if "ref" in seen else [seen["data"]]
    page, pages = 0, int("ref" in seen)
    while page < pages:
        read = (yield call(READ, ref=seen["ref"], page=(page := page + 1)))["data"]
        pages = read["pages"]
        parts += read["parts"].values()
    if "".join(_leaves(parts)) != "".join(_leaves(lookup.result)):
        raise BenchmarkError(f"the pages of {lookup.tool} for {lookup.key} do not add up to its result.")


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)


def _run(task: Task, read: Callable[[Lookup, Json], Any]) -> list[Json]:
    """The bodies of the run's model requests."""

    def script() -> Any:
        for lookup in task.lookups:
            yield from read(lookup, (yield call(lookup.tool, key=lookup.key)))
        yield "I am a scripted model. I found: " + "; ".join(lookup.fact for lookup in task.lookups)

    replies, results = script(), {lookup.key: lookup.result for lookup in task.lookups}

    def list_orders(key: str) -> Any:
        """List the orders of a month, given as YYYY-MM."""
        return results[key]

    def fetch_page(key: str) -> Any:
        """Fetch a handbook by its name."""
        return results[key]

    def list_pods(key: str) -> Any:
        """List the pods of a cluster."""
        return results[key]

    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        model.always(lambda request: replies.send(next(reversed(request.observations), None)))
        settings = {"models": {"default": {"base_url": model.url, "name": model.name}}}
        Path(folder, "config.yaml").write_text(json.dumps(settings))
        with Agent(tools=[list_orders, fetch_page, list_pods], project=folder, max_steps=100) as agent:
            run = agent.run(task.input)
        if run.state != "succeeded" or not all(lookup.fact in (run.answer or "") for lookup in task.lookups):
            raise BenchmarkError(f"`{task.name}` gave no full answer. {run.error or ''}")
    return [request.body for request in model.requests]


def _passed_on_whole(task: Task, sent: Sequence[Json]) -> Iterator[Json]:
    """One request before each call and one for the answer, with no trace of `read_result`."""
    opening = sent[0] | {"tools": [tool for tool in sent[0]["tools"] if tool["function"]["name"] != READ]}
    last = sent[-1]["messages"]
    messages = list(opening["messages"])
    yield opening
    calls = [each for each in last if each.get("tool_calls") and each["tool_calls"][0]["function"]["name"] != READ]
    for said, lookup in zip(calls, task.lookups, strict=True):
        messages += [said, {"role": "tool", "content": _dump({"status": "ok", "data": lookup.result})}]
        yield opening | {"messages": list(messages)}


def _tokens(body: Json, count: Count) -> int:
    """Of the text that a chat template is filled with. The template's own tokens are left out."""
    texts = [_dump(tool) for tool in body.get("tools", ())]
    for message in body["messages"]:
        texts += [message["role"], message["content"] or ""]
        texts += [text for made in message.get("tool_calls", ()) for text in made["function"].values()]
    return count("\n".join(texts))


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _table(measured: Sequence[Figures]) -> str:
    rows = [["task", "requests, whole", "Hermes", "input tokens, whole", "Hermes", "fewer"]]
    for each in measured:
        numbers = len(each.whole), len(each.hermes), sum(each.whole), sum(each.hermes)
        rows.append([each.name, *(f"{number:,}" for number in numbers), f"{each.saving:.1%}"])
    return report.table(rows)


def main() -> None:
    for name in [name for name in os.environ if name.startswith(("HERMES_", "OTEL_"))]:
        del os.environ[name]
    try:
        count = tokenizer()
        large, small = (
            [measure(task, count) for task in tasks] for tasks in (token_tasks.large(), token_tasks.small())
        )
    except BenchmarkError as error:
        sys.exit(f"No result: {error}")
    total = Figures("all", [n for each in large for n in each.whole], [n for each in large for n in each.hermes])
    print(f"The model is scripted. Tokens are counted with the tokenizer of {REPOSITORY}.")
    print("\nLarge results:", _table([*large, total]), "Small results:", _table(small), sep="\n\n")
    print("\nEvery needed fact was found, and the pages of every result added up to it.")
    if total.saving < TARGET:
        sys.exit(f"The saving on large results is below the target of {TARGET:.0%}.")


if __name__ == "__main__":
    main()
