"""Audit records as CSV, in which a spreadsheet takes no cell for a formula, a number or a date."""

import csv
import io
import json
import re
from collections.abc import Iterable
from dataclasses import fields
from datetime import datetime

from hermes_agent.client.audit import AuditRecord
from hermes_agent.mesh import exact_json
from hermes_wire import limits

COLUMNS = [field.name for field in fields(AuditRecord)]
HEADER = f"\ufeff{','.join(COLUMNS)}\r\n"  # Without the byte order mark, Excel does not read UTF-8.
CELL_CHARACTERS = 32_000  # Excel holds 32,767, and spills the rest into a row of its own.

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# Text that begins with a letter or a bracket is left as it is, except for what reads as a truth value or a date.
_PLAIN = re.compile(rf"(?!(true|false)$|({_MONTHS})[a-z]*\W*\d[\d\W]*$)([^\W\d]|[\[{{])", re.IGNORECASE)
_HEX_ID = re.compile(r"(?![\d.]*(e\d+)?$)[0-9a-f.]{26,}")
# Where the list separator is `;`, Excel splits a row there, whatever the quotes.
_FORMULA_AFTER_SEMICOLON = re.compile(r""";(?=[\s"\\]*[=+\-@])""")


def rows(records: Iterable[AuditRecord]) -> str:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerows([_cell(name, getattr(record, name)) for name in COLUMNS] for record in records)
    return text.getvalue()


def _cell(name: str, value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")
    if isinstance(value, bool) and name != "arguments":
        return "yes" if value else ""
    if isinstance(value, list) and name != "arguments":
        value = ", ".join(value)
    if value is None or value == "":
        return ""
    text = value if isinstance(value, str) else exact_json.dump(value)
    if not text.isprintable():
        text = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    text = limits.clipped(_FORMULA_AFTER_SEMICOLON.sub(";'", text), CELL_CHARACTERS)
    return text if _PLAIN.match(text) or _HEX_ID.fullmatch(text) else f"'{text}"
