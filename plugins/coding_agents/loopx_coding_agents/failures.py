"""What went wrong, for programs that say it only in prose.

Only a program's own error message comes here, never what a model or a tool wrote.
"""

import re
from typing import NamedTuple

from loopx_core import FailureKind, LoopXError, headline

# The first match counts. An empty account is `auth`: like a bad key, it needs the owner.
_SIGNS = {
    r"credit balance|out of credits|spend cap|quota exceeded\. check your plan": FailureKind.AUTH,
    r"\b402\b|payment required|insufficient (balance|credit|funds)": FailureKind.AUTH,
    r"with your chatgpt plan, upgrade|^(?!.*limit).*upgrade (your plan|to (plus|pro))": (
        FailureKind.AUTH
    ),
    r"usage.limit|rate.?limit|quota|too many requests|\b429\b": FailureKind.USAGE_LIMIT,
    r"\b40[13]\b|unauthori[sz]ed|authenticat|api.key|\b(log|sign)(ged|ed)? ?in\b": FailureKind.AUTH,
    r"missing environment variable|\b404\b|model.{0,80}not (found|supported)": FailureKind.SETUP,
    r"\b(408|50[0234]|529)\b|high demand|capacity|overloaded|unavailable": FailureKind.TRANSIENT,
    r"server error|connect|timed out|network|try again later": FailureKind.TRANSIENT,
}


class CannotStart(LoopXError):
    """The agent's program is missing, or cannot run as it should. The owner must mend that."""


class Failure(NamedTuple):
    kind: FailureKind
    detail: str
    reset_at: float | None = None


def classified(message: str) -> Failure:
    # An address may hold any word or number.
    prose = re.sub(r"\bhttps?://\S+", "", message[:2000].lower())
    kinds = (kind for sign, kind in _SIGNS.items() if re.search(sign, prose))
    return Failure(next(kinds, FailureKind.ERROR), message)


def cause(stderr: str) -> str:
    """The line of a program's stderr that most likely says why it ended."""
    lines = stderr.strip().splitlines() or ["it gave no reason."]
    errors = [line for line in lines if line.lower().startswith("error")]
    return headline((errors or lines)[-1], 300)


def ended_early(name: str, code: int | None, stderr: str, *, started: bool) -> Failure:
    """A program ended with no last word. If it never `started`, another turn would not help."""
    if started:
        detail = f"{name} exited with {code} before its turn was over: {cause(stderr)}"
        return Failure(FailureKind.ERROR, detail)
    return Failure(FailureKind.SETUP, f"{name} did not start: {cause(stderr)}")
