"""`hermes tools search`."""

from pathlib import Path

from hermes_agent.cli import batch, output
from hermes_agent.cli.context import CommandContext
from hermes_wire import limits
from hermes_wire.errors import SetupError
from hermes_wire.redact import printable


def queries(query: str | None, file: Path | None) -> list[str]:
    if (query is None) == (file is None):
        raise SetupError("Give either a task, or --batch FILE.")
    if file is None:
        return [query or ""]
    found = []
    for place, line in batch.read(file):
        if not isinstance(line, dict) or not isinstance(text := line.get("query"), str) or not text.strip():
            raise SetupError(f'{place}: a line must be like {{"query": "TEXT"}}.')
        try:
            size = len(text.encode())
        except UnicodeError:
            raise SetupError(f"{place}: the query has half of a surrogate pair, which is not Unicode.") from None
        if size > limits.TASK_BYTES:
            raise SetupError(f"{place}: the query is too long: {limits.excess(size, limits.TASK_BYTES)}.")
        found.append(text)
    return found


def search(ctx: CommandContext, queries: list[str], top: int, agent: str | None) -> None:
    told = set()
    with ctx.client() as client:
        for query in queries:
            found = client.search_tools(query, top=top, agent=agent, **ctx.who)
            if found.problem and found.problem not in told:
                told.add(found.problem)
                output.line(("warning: ", "yellow"), printable(found.problem), console=output.err)
            if ctx.as_json:
                output.print_json({"tools": found.tools})
            elif len(queries) > 1:
                output.line((f"{output.brief(query, 80)}: ", "dim"), ", ".join(found.tools))
            else:
                output.line("\n".join(found.tools) or "No tools.")
