"""Prints audit records: as a table, or as an export in JSON or CSV."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rich.text import Text

from hermes_agent.cli import output
from hermes_agent.cli.context import CommandContext
from hermes_agent.client import AuditRecord, audit_csv

TABLE_ROWS = 50
NAME_CHARACTERS = 32
LEAST_ARGUMENT_CHARACTERS = 40


def show(ctx: CommandContext, filters: Mapping[str, Any], limit: int | None, *, as_csv: bool) -> None:
    with ctx.client(tools=False) as client:
        if not (as_csv or ctx.as_json):
            found = client.list_audit(**filters, limit=limit or TABLE_ROWS, **ctx.who)
            _print_table(found, has_more=bool(found.next_page_token))
            return
        pages = client.export_audit(**filters, **ctx.who)
        first = next(pages)  # A refusal comes before anything is printed.
        records = itertools.islice(itertools.chain(first, itertools.chain.from_iterable(pages)), limit)
        for text in _as_csv(records) if as_csv else _as_json(records):
            sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def _as_csv(records: Iterable[AuditRecord]) -> Iterator[str]:
    yield audit_csv.HEADER
    yield from (audit_csv.rows([record]) for record in records)


def _as_json(records: Iterable[AuditRecord]) -> Iterator[str]:
    """A list that is closed only after its last record, so that an export that failed is not valid JSON."""
    yield "["
    yield from (",\n" * bool(at) + output.json_text(record) for at, record in enumerate(records))
    yield "]\n"


def _print_table(records: list[AuditRecord], *, has_more: bool) -> None:
    if not records:
        output.line("No audit record matches.")
        return
    rows = [[Text(heading, "bold") for heading in ("time", "user", "tool", "status", "arguments")]]
    for record in records:
        names = (Text(output.brief(name, NAME_CHARACTERS)) for name in (record.user, record.tool))
        arguments = Text("" if record.arguments is None else output.brief_json(record.arguments, 1000))
        rows.append([Text(f"{record.time.astimezone():%Y-%m-%d %H:%M:%S}"), *names, output.status(record.status)])
        rows[-1].append(arguments)
    widths = [max(cell.cell_len for cell in column) + 2 for column in zip(*rows, strict=True)][:-1]
    for (*cells, arguments), notes in zip(rows, ["", *map(_notes, records)], strict=True):
        for cell, width in zip(cells, widths, strict=True):
            cell.align("left", width)
        if output.out.is_terminal:  # A pipe gets them uncut, so that `grep` finds an order or an amount.
            arguments.truncate(max(output.out.width - sum(widths), LEAST_ARGUMENT_CHARACTERS), overflow="ellipsis")
        output.line(*cells, arguments)
        if notes:
            output.line((" " * widths[0] + output.brief(notes, 1000), "dim"))
    if has_more:
        output.line(("There are more. Raise --limit, or export all with --csv or --json.", "dim"), console=output.err)


def _notes(record: AuditRecord) -> str:
    """What else there is to say of a call, for the line below it."""
    is_refused = record.outcome not in ("allowed", "lookup", "approval_required")
    notes = [
        record.run_id and f"run {record.run_id}",
        record.actor and f"through {record.actor}",
        record.outcome == "lookup" and f"a lookup of {record.rule}",
        is_refused and record.rule and f"refused by {record.rule}",
        record.approval_rule and f"held by {record.approval_rule}",
        record.approved_by and f"approved by {' and '.join(record.approved_by)}",
        record.rejected_by and f"rejected by {record.rejected_by}",
        record.approval_expired and "the approval expired",
        record.warnings and f"warned of by {' and '.join(record.warnings)}",
        record.resolution and f"resolved as {record.resolution} by {record.resolved_by}",
        record.arguments_omitted and f"arguments {record.arguments_omitted}",
    ]
    return ", ".join(note for note in notes if isinstance(note, str))
