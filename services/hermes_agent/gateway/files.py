"""Files over HTTP: attachments in a body, and the route that downloads a file."""

import base64
import re
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Response
from pydantic import AfterValidator, Field

from hermes_agent.client import Attachment
from hermes_agent.gateway import routers
from hermes_agent.gateway.bodies import Body
from hermes_agent.gateway.callers import Caller
from hermes_agent.mesh import files

# A browser can run a file of almost any other type, as a page, a script or a style.
INERT_TYPES = re.compile(r"image/(png|jpeg|gif|webp)|application/(pdf|json|zip)|text/(plain|csv)|(audio|video)/\w+")

router = routers.new(tags=["files"], default_response_class=Response)


class AttachmentBody(Body):
    data: Annotated[str, Field(description="The content, in base64.")]
    name: str = ""
    media_type: str = ""


def _decoded(given: list[AttachmentBody]) -> list[Attachment]:
    try:
        contents = [base64.b64decode("".join(each.data.splitlines()), validate=True) for each in given]
    except ValueError:
        raise ValueError("an attachment's `data` must be base64") from None
    return [Attachment(data, each.name, each.media_type) for data, each in zip(contents, given, strict=True)]


# A body's key of this type holds Attachments once it is read. It never takes a path, which the gateway would open.
AttachmentsKey: Any = (
    Annotated[list[AttachmentBody], Field(fail_fast=True, max_length=files.MOST_FILES), AfterValidator(_decoded)] | None
)


@router.get("/files/{file_id}", responses={200: {"content": {files.UNKNOWN_TYPE: {}}}})
async def get_file(file_id: str, caller: Caller) -> Response:
    """The content of a file that a run or a call lists. A browser saves it, and never shows it as a page."""
    file = await caller.client.get_file(file_id, **caller.who)
    media_type = files.plain_media_type(file.media_type)
    plain, exact = re.sub(r"[^A-Za-z0-9 ._()-]", "_", file.name), quote(file.name, safe="")
    headers = {
        "content-type": media_type if INERT_TYPES.fullmatch(media_type) else files.UNKNOWN_TYPE,
        "content-disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}",
        "content-security-policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
    }
    return Response(file.data, headers=headers)
