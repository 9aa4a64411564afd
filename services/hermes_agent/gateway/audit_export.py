"""The route that exports the audit as CSV."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from fastapi import Response
from fastapi.responses import StreamingResponse

from hermes_agent.client import audit_csv
from hermes_agent.gateway import routers
from hermes_agent.gateway.callers import Caller

router = routers.new(tags=["audit"], default_response_class=Response)


@router.get("/audit.csv", responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}})
async def export_audit(
    caller: Caller,
    tool: str | None = None,
    status: str | None = None,
    rule: str | None = None,
    run_id: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Response:
    """All the records that match, newest first. A failure midway breaks the connection, so no part looks whole."""
    pages = caller.client.export_audit(
        tool=tool, status=status, rule=rule, run_id=run_id, since=since, until=until, **caller.who
    )
    first = await anext(pages)

    async def chunks() -> AsyncGenerator[str]:
        async with aclosing(pages):
            yield audit_csv.HEADER + audit_csv.rows(first)
            async for page in pages:
                yield audit_csv.rows(page)

    headers = {"content-disposition": 'attachment; filename="audit.csv"'}
    return StreamingResponse(chunks(), media_type="text/csv", headers=headers)
