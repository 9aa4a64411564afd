"""What went wrong with a model request, in words for the user, and whether another try can help."""

import email.utils
import re
import time
from collections.abc import Mapping
from typing import Any

_OUT_OF_CREDIT = ("insufficient_quota", "billing_hard_limit_reached")
_TOO_LONG = (
    "context length",
    "context_length",
    "context window",
    "context size",
    "context limit",
    "input tokens exceed",
    "too many tokens",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "range of input length",
    "maximum number of tokens",
    "maximum model length",
)
_WINDOW = re.compile(
    r"(?:maximum (?:context|model) length (?:is|of)|context size \(|tokens >|"
    r"tokens allowed \(|should be \[1,|configured limit of|context length is only|\+ [0-9]+ >) ?([0-9]{3,8})"
)
_STATUS_OF_CODE = {
    "invalid_request_error": 400,
    "context_length_exceeded": 400,
    "invalid_api_key": 401,
    "authentication_error": 401,
    "model_not_found": 404,
} | dict.fromkeys(_OUT_OF_CREDIT, 402)


class ModelError(Exception):
    """A failed request. `kind` is a word for traces and metrics, and `detail` is the provider's text of a refusal."""

    window: int | None = None  # This is the context window that the provider named, in tokens.

    def __init__(
        self, kind: str, message: str, *, transient: bool = False, retry_after: float | None = None, detail: str = ""
    ) -> None:
        super().__init__(message)
        self.kind, self.transient, self.retry_after, self.detail = kind, transient, retry_after, detail

    @property
    def is_outage(self) -> bool:
        """Whether other requests would fail too."""
        return self.transient or self.kind in ("401", "403", "404", "quota", "unreachable")


def from_status(status: int, body: Any, headers: Mapping[str, str]) -> ModelError:
    """Classifies an HTTP error. Its message continues the sentence "The model at URL ..." """
    if isinstance(body, list) and body and isinstance(body[0], dict):  # Gemini puts its error in a list.
        body = body[0].get("error", body)
    detail = _detail(body)
    said = f"HTTP {status}: {detail}" if detail else f"HTTP {status}"
    code = body.get("code") or body.get("type") if isinstance(body, dict) else None
    if status in (401, 403):
        # Providers quote part of the key in this message, so none of it is passed on.
        what = "refused the API key" if status == 401 else "does not let this API key use the model"
        return ModelError(str(status), f"{what} (HTTP {status}). Check `api_key`, or LLM_API_KEY.")
    if status == 404:
        return ModelError("404", f"was not found ({said}). Check its name, and its URL, which usually ends in /v1.")
    if status == 402 or code in _OUT_OF_CREDIT:
        return ModelError("quota", f"says that the account is out of credit ({said}).")
    # In a 429, "too many tokens" means too many in a minute.
    if status == 413 or (status != 429 and any(words in f"{code} {detail}".lower() for words in _TOO_LONG)):
        error = ModelError("context_length", f"cannot take a prompt this long ({said}).")
        named = _WINDOW.search(detail.lower())
        stated = body.get("n_ctx") if isinstance(body, dict) else None
        error.window = stated if isinstance(stated, int) and 100 <= stated < 10**8 else int(named[1]) if named else None
        return error
    advice = headers.get("x-should-retry")
    if status in (408, 409, 429) or status >= 500 or advice == "true":
        what = "is limiting requests" if status == 429 else "failed"
        return ModelError(
            str(status), f"{what} ({said}).", transient=advice != "false", retry_after=_retry_after(headers)
        )
    return ModelError(str(status), f"refused the request ({said}).", detail=detail)


def from_event(body: Any) -> ModelError:
    """Classifies an error that came inside a response of status 200."""
    code = str(body.get("code") or body.get("type")) if isinstance(body, dict) else ""
    status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF_CODE.get(code)
    if status or any(words in _detail(body).lower() for words in _TOO_LONG if words != "too many tokens"):
        return from_status(status or 400, body, {})
    return ModelError("stream_error", f"reported an error ({_detail(body)}).", transient=True)


def _detail(body: Any) -> str:
    if isinstance(body, dict):
        body = body.get("message") or body.get("detail") or body.get("error") or body
    text = " ".join(str(body or "").split()).encode(errors="replace").decode()  # A lone surrogate cannot be stored.
    return "a web page" if re.match("<[!?a-zA-Z]", text) else text  # Qwen's messages begin with `<400>`.


def _retry_after(headers: Mapping[str, str]) -> float | None:
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return max(0, float(milliseconds) / 1000)
        if (value := headers.get("retry-after", "")).replace(".", "", 1).isdigit():
            return float(value)
        return max(0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
