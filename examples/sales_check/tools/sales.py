import json
import os
import sqlite3
import urllib.request
from contextlib import closing
from datetime import date, timedelta

from hermes_tools import ToolContext, ToolError, tool

WEBHOOK = os.environ.get("ALERT_WEBHOOK", "http://127.0.0.1:7300/alerts")


@tool(effect="read")
def compare_sales(day: date | None = None) -> dict:
    """One day's sales beside the average of the 7 days before it.

    Args:
        day: Default: yesterday.
    """
    day = day or date.today() - timedelta(days=1)  # noqa: DTZ011 - the shop's own day
    total = "SELECT coalesce(sum(amount), 0) FROM orders WHERE day BETWEEN ? AND ?"
    if not os.path.exists("sales.db"):
        raise ToolError("There is no sales.db. `python -m examples.sales_check.make_sample` makes one.")
    with closing(sqlite3.connect("file:sales.db?mode=ro", uri=True)) as database:
        (sales,) = database.execute(total, (str(day), str(day))).fetchone()
        (week,) = database.execute(total, (str(day - timedelta(days=7)), str(day - timedelta(days=1)))).fetchone()
    if not week:
        raise ToolError(f"There are no sales in the 7 days before {day} to compare with.")
    return {"day": day, "sales": sales, "average": round(week / 7), "change_percent": round(sales * 700 / week - 100)}


@tool(timeout=10)
def post_alert(text: str, context: ToolContext) -> str:
    """Post an alert to the team's chat."""
    headers = {"Content-Type": "application/json", "Idempotency-Key": context.call_key}
    request = urllib.request.Request(WEBHOOK, json.dumps({"text": text}).encode(), headers)
    # A timeout here becomes `outcome_unknown` by itself, and is not sent again.
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=5):
        return "posted"
