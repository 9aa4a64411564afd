"""The outcome of a call to an MCP server: its result as JSON, or the exception that says how much is known."""

import contextlib
from typing import Any

import httpx2
import mcp_types
from mcp.shared.exceptions import MCPError

from hermes_agent.toolservers.redaction import Redactor
from hermes_tools import OutcomeUnknown, ToolError
from hermes_wire import jsontext
from hermes_wire.http_statuses import status_leaves_doubt
from hermes_wire.redact import describe_exception, redact

# The SDK gives these codes to a reply that it did not get, or could not read.
_NO_ANSWER = (mcp_types.CONNECTION_CLOSED, mcp_types.REQUEST_TIMEOUT, mcp_types.PARSE_ERROR, mcp_types.INVALID_REQUEST)


class McpError(Exception):
    """The server reported a failure. MCP does not say that nothing happened, so this is no ToolError."""


def result(reply: dict[str, Any], redactor: Redactor) -> Any:
    """The tool's result in a reply: its structured content, or else its text. Raises McpError."""
    if reply.get("resultType", "complete") != "complete":
        raise McpError("The server asks for more input, which Hermes cannot give.")
    content = redactor.hidden(reply.get("content") or [])
    blocks = content if isinstance(content, list) else [content]
    text, structured = "\n".join(map(_as_text, blocks)), redactor.hidden(reply.get("structuredContent"))
    if reply.get("isError"):
        reason = text or (jsontext.dump(structured) if structured else "No reason was given.")
        raise McpError(redact(reason, *redactor.values))
    if structured is None:
        with contextlib.suppress(ValueError):
            return redactor.hidden(jsontext.parse(text)) if text.lstrip().startswith(("{", "[")) else text
        return text
    if not (others := [_as_text(block) for block in blocks if not _is_text(block)]):
        return structured
    return (structured if isinstance(structured, dict) else {"result": structured}) | {"other_content": others}


def failure(error: Exception, status: int, secrets: set[str]) -> Exception:
    """The exception for a request that got no result. `status` is that of its HTTP response, or 0."""
    said = redact(error.message if isinstance(error, MCPError) else describe_exception(error), *secrets).rstrip(".")
    code = error.code if isinstance(error, MCPError) else None
    # With a status, the connection that failed was a later one, to resume the reply.
    if not status and isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
        return ToolError("The MCP server cannot be reached. Nothing ran.")
    if status_leaves_doubt(status):
        return OutcomeUnknown(f"The MCP server, or a proxy before it, answered HTTP {status}")
    if status in (401, 403, 404, 405, 413, 429):
        return ToolError(f"The MCP server refused the call with HTTP {status}. Nothing ran.")
    if code == mcp_types.METHOD_NOT_FOUND:
        return ToolError(f"The MCP server refused the call ({said}). Nothing ran.")
    if status >= 400:
        return McpError(f"HTTP {status}: {said}")
    if code is None or code in _NO_ANSWER:
        return OutcomeUnknown(f"The MCP server gave no result ({said})")
    return McpError(said)


def _is_text(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "text"


def _as_text(block: Any) -> str:
    if not isinstance(block, dict):
        return str(block)
    if _is_text(block):
        return str(block.get("text", ""))
    inner = block["resource"] if isinstance(block.get("resource"), dict) else block
    facts = [str(inner[key])[:500] for key in ("name", "uri", "mimeType", "description") if inner.get(key)]
    if isinstance(data := inner.get("data") or inner.get("blob"), str):
        facts.append(f"{len(data.rstrip('=')) * 3 // 4:,} bytes, not shown")
    label = f"[{', '.join([str(block.get('type', 'content'))[:50], *facts])}]"
    return f"{label}\n{inner['text']}" if isinstance(inner.get("text"), str) else label
