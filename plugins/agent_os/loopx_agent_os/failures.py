"""What a model's server means by an error, in whichever shape it sends one. No I/O."""

import re

from loopx_core import JSON, FailureKind

from .output import storable

_ADVICE = {
    401: "Check DEEPSEEK_API_KEY.",
    402: "The account has no balance left.",
    404: "Check DEEPSEEK_BASE_URL and DEEPSEEK_MODEL.",
}
_NO_CREDIT = "insufficient_quota"
_FULL_CODES = {"context_length_exceeded", "exceed_context_size_error"}
_FULL = re.compile(r"context (?:length|size|window)|prompt is too long|input token count", re.I)
_CONTEXT_SIZE = re.compile(r"maximum context length is (\d{3,9})", re.I)
# llama.cpp and Groq read the model's calls themselves, and answer with an error when they cannot.
_UNREADABLE_CODE = "tool_use_failed"
_UNREADABLE = re.compile(r"Failed to parse (?:input|tool call)|Invalid diff", re.I)


class ModelError(Exception):
    """No usable reply. With `ERROR`, the same request would get the same."""

    def __init__(self, kind: FailureKind, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.message, self.retry_after = kind, message, retry_after

    def __str__(self) -> str:
        return self.message


class ContextFull(ModelError):
    """The request does not fit the model's context, whose size is `tokens` if the server said."""

    def __init__(self, message: str, tokens: int | None) -> None:
        super().__init__(FailureKind.SETUP, message)
        self.tokens = tokens


class UnreadableCall(ModelError):
    """The model wrote a call that its server could not read."""

    def __init__(self, message: str) -> None:
        super().__init__(FailureKind.ERROR, message)


def refusal(status: int, phrase: str, body: JSON, retry_after: float | None) -> ModelError:
    """A reply whose status is not 200. `body` is None if it was not JSON."""
    details = _details(body)
    cause = _cause(details) or phrase
    return _error(status, details, f"The model's server answered {status}: {cause}.", retry_after)


def error_in_a_200(body: JSON) -> ModelError:
    details = _details(body)
    code = details.get("code")
    message = f"The model's server reported an error: {_cause(details) or details}."
    return _error(code if isinstance(code, int) else 500, details, message, None)


def _details(body: JSON) -> dict[str, JSON]:
    match body:
        case [first, *_]:  # Gemini's.
            return _details(first)
        case {"error": dict(details)}:
            return details
        case {"error": str(said)} | {"detail": str(said)}:
            return {"message": said}
        case dict():
            return body
    return {}


def _cause(details: dict[str, JSON]) -> str:
    said = details.get("message")
    return " ".join(storable(said).split()).rstrip(".") if isinstance(said, str) else ""


def _error(
    status: int, details: dict[str, JSON], message: str, retry_after: float | None
) -> ModelError:
    codes, cause = {str(details.get("code")), str(details.get("type"))}, _cause(details)
    if _NO_CREDIT in codes:  # It comes as a 429, and no wait ends it.
        return ModelError(FailureKind.AUTH, f"{message} {_ADVICE[402]}")
    if codes & _FULL_CODES or (status in (400, 413, 422, 500) and _FULL.search(cause)):
        return ContextFull(message, _context_size(details, cause))
    if _UNREADABLE_CODE in codes or (status == 500 and _UNREADABLE.search(cause)):
        return UnreadableCall(message)
    return ModelError(_kind(status), f"{message} {_ADVICE.get(status, '')}".strip(), retry_after)


def _context_size(details: dict[str, JSON], cause: str) -> int | None:
    if isinstance(size := details.get("n_ctx"), int) and size > 0:
        return size
    return int(found[1]) if (found := _CONTEXT_SIZE.search(cause)) else None


def _kind(status: int) -> FailureKind:
    if status in (401, 402, 403):
        return FailureKind.AUTH
    if status == 429:
        return FailureKind.USAGE_LIMIT
    final = 300 <= status < 500 and status not in (408, 409)
    return FailureKind.SETUP if final else FailureKind.TRANSIENT
