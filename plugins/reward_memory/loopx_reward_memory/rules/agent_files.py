"""Rules in AGENTS.md and CLAUDE.md: reading them, and writing the section that LoopX keeps."""

import re
from collections.abc import Iterator, Sequence

import attrs
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from loopx_core import LoopXError, digest_of

from .reach import states_a_norm

_BEGIN = re.compile(r"(?m)^<!-- loopx:rules begin ?(\w*) -->[ \t]*\r?$")
_END = re.compile(r"(?m)^<!-- loopx:rules end -->[ \t]*(?=\r?$)")
_HEADING = "## The owner's rules"
_ABOUT_RULES = re.compile(r"(?i)\b(rules?|conventions?|style|guidelines?|standards?|polic\w+)\b")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\r?\n(?=\w+:).*?^---[ \t]*\r?$", re.S | re.M)
_NEGATIVE_HEADING = re.compile(r"(?i)^\W*(don'?ts?|do not|never|avoid|forbidden)\W*$")


@attrs.frozen
class Item:
    """A paragraph, or an item of a list with what is nested in it, on one line."""

    text: str
    heading: str
    listed: bool

    @property
    def is_rule(self) -> bool:
        return states_a_norm(self.text) or (self.listed and bool(_ABOUT_RULES.search(self.heading)))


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


def items_of(text: str) -> Iterator[Item]:
    """Code blocks, comments and tables hold none. A list keeps a lead-in such as "Never:"."""
    parser = MarkdownIt("commonmark").enable("table").disable("inline")
    tree = SyntaxTreeNode(parser.parse(_FRONT_MATTER.sub("", text.removeprefix("\ufeff"))))
    heading = lead_in = ""
    for block in tree.children:
        words = _words(block)
        if block.type == "heading":
            heading, lead_in = words, "Do not:" if _NEGATIVE_HEADING.match(words) else ""
        elif block.type.endswith("_list"):
            for item in filter(None, map(_words, block.children)):
                yield Item(f"{lead_in} {item}".strip(), heading, listed=True)
            lead_in = ""
        elif block.type in ("paragraph", "blockquote") and words:
            following = block.next_sibling
            if words.rstrip("*_").endswith(":") and following and following.type.endswith("_list"):
                lead_in = words
            elif words.endswith(":") and following and following.type == "fence":
                yield Item(f"{words} {_words(following)}", heading, listed=False)
            else:
                yield Item(words, heading, listed=False)


def _words(block: SyntaxTreeNode) -> str:
    nodes = (node for node in block.walk() if node.type in ("inline", "fence"))
    return " ".join(word for node in nodes for word in node.content.split())


def _digest(section: str) -> str:
    return digest_of(" ".join(section.split()))[:8]
