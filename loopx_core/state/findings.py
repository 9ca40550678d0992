"""Findings: the one way to say that something is wrong with finished work."""

from enum import StrEnum

from attrs import evolve, field, frozen

from loopx_core.state.convert import JSON


class Weight(StrEnum):
    """What a finding does to the work.

    A note is shown with it. With a doubt it lands, and cannot be proven. An objection sends the
    agent back once; if the agent insists, a gate shows the owner.
    """

    NOTE = "note"
    DOUBT = "doubt"
    OBJECTION = "objection"


@frozen
class Finding:
    """One thing that is wrong with some work, in one plain sentence.

    Its place is a `path`, perhaps with a `line`, or a `test`. `detail` is longer evidence for
    the gate, such as a program's output. `advice` tells the agent what to do instead. `data` is
    for a capability that reads the turn's findings.

    The judge fills in `verifier` and `digest`. An approval holds for the digest, which covers
    the text of the line, or else the content of the file, or else the message.
    """

    kind: str
    message: str
    weight: Weight = Weight.OBJECTION
    path: str = field(default="", kw_only=True)
    line: int | None = field(default=None, kw_only=True)
    test: str = field(default="", kw_only=True)
    detail: str = field(default="", kw_only=True)
    advice: str = field(default="", kw_only=True)
    data: JSON = field(default=None, kw_only=True, hash=False)
    verifier: str = field(default="", kw_only=True)
    digest: str = field(default="", kw_only=True)

    @property
    def place(self) -> str:
        """Such as `app.py:12`. Empty for a finding about the work as a whole."""
        if self.path and self.line:
            return f"{self.path}:{self.line}"
        return self.path or self.test

    def __str__(self) -> str:
        is_said = self.message.startswith((f"{self.place} ", f"{self.place}:"))
        return f"{self.place}: {self.message}" if self.place and not is_said else self.message


def let_through(objection: Finding, why: str = "You accepted this.") -> Finding:
    """The note that is left of an objection which no longer holds the work."""
    return evolve(objection, weight=Weight.NOTE, message=f"{objection.message} {why}", advice="")
