import csv
import io

import pytest

from hermes_agent.client.audit_csv import _cell
from hermes_agent.store.audit import records
from hermes_agent.store.audit.records import Record
from hermes_agent.store.ids import new_id
from tests.support.gateway import gateway
from tests.support.stores import opened


@pytest.mark.parametrize(
    "text",
    ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "＝1", "4111111111111111111111111111", "007", "1e5", "TRUE", "mar-1"],
)
def test_a_cell_that_a_spreadsheet_would_convert_is_marked_as_text(text):
    assert _cell("user", text) == f"'{text}"


def test_other_text_is_left_alone_and_hides_no_formula():
    for text in ("Zoë", "茶", "marta", "0006d2f1c9a3e207d41c95be80.3.0"):
        assert _cell("user", text) == text
    assert [_cell("user", text) for text in ("\t=1", "\r=1", "a;=1")] == ["'\\t=1", "'\\r=1", "a;'=1"]


async def test_an_export_has_every_record_that_matches_and_a_list_comes_in_pages(project):
    attempts = [new_id() for _ in range(1101)]
    stored = [Record(each, records.time_of(each), "Zoë", "pay", "allowed", "ok") for each in attempts]
    async with gateway(project) as door, opened(project) as store:
        await store.database.write(records.adding([*stored[1:], stored[0]._replace(user="bo")]))
        async with door.http.get("/v1/audit.csv", params={"user": "ZOË", "since": "1h"}) as response:
            body = await response.read()
        rows = list(csv.DictReader(io.StringIO(body.decode("utf-8-sig"))))
        assert body.startswith("\ufeff".encode())
        assert [(row["user"], row["call_key"].lstrip("'")) for row in rows] == [("Zoë", a) for a in attempts[:0:-1]]
        _, page = await door.get("/v1/audit?limit=2")
        _, page = await door.get("/v1/audit", params={"limit": 1, "page_token": page["next_page_token"]})
        assert [record["call_key"] for record in page["records"]] == [attempts[-3]]
        assert (await door.get("/v1/audit.csv?status=fine"))[0] == 400
