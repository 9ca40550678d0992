"""A file such as AGENTS.md: the section that LoopX keeps, and the text around it."""

import re
from collections.abc import Sequence

import attrs

from loopx_core import LoopXError, digest_of

from .items import Item, items_of

_BEGIN = re.compile(r"(?m)^<!-- loopx:rules begin ?(\w*) -->[ \t]*\r?$")
_END = re.compile(r"(?m)^<!-- loopx:rules end -->[ \t]*(?=\r?$)")
_HEADING = "## The owner's policies"


@attrs.frozen
class AgentFile:
    """A file's text, cut around the marked section. `digest` is the section's as it was written."""

    before: str
    section: str | None
    after: str
    digest: str = ""

    @classmethod
    def parse(cls, text: str, name: str) -> "AgentFile":
        begins, ends = list(_BEGIN.finditer(text)), list(_END.finditer(text))
        if not begins and not ends:
            return cls(text, None, "")
        if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].end():
            raise LoopXError(
                f"{name} must have one `<!-- loopx:rules begin -->` line, then one"
                " `<!-- loopx:rules end -->`. Mend or remove them."
            )
        (begin,), (end,) = begins, ends
        section = text[begin.end() : end.start()]
        return cls(text[: begin.start()], section, text[end.end() :], begin[1])

    @property
    def own_items(self) -> list[Item]:
        return [*items_of(self.before), *items_of(self.after)]

    @property
    def marked_items(self) -> list[Item]:
        return list(items_of(self.section or ""))

    @property
    def edited_by_hand(self) -> bool:
        return self.section is not None and _digest(self.section) != self.digest

    def with_rules(self, rules: Sequence[str]) -> str:
        """The whole text, with a section of these rules. Nothing outside it changes."""
        end = "\r\n" if "\r\n" in self.before + (self.section or "") else "\n"
        # A rule that spelled a marker, or opened a comment, would swallow what follows it.
        lines = [f"- {rule.replace('<!--', '&lt;!--')}" for rule in rules]
        body = end.join(["", _HEADING, "", *lines, ""]) if rules else end
        section = f"<!-- loopx:rules begin {_digest(body)} -->{body}<!-- loopx:rules end -->"
        if self.section is not None:
            return self.before + section + self.after
        gap = ""
        if self.before.strip("\ufeff"):
            gap = end if self.before.endswith("\n") else end + end
        return self.before + gap + section + end


def _digest(section: str) -> str:
    return digest_of(" ".join(section.split()))[:8]
