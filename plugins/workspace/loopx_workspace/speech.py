"""LoopX's messages are written for a terminal. Here they get a page's own words and links."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from loopx_core import Gate
from loopx_workspace.markup import markdown, visible
from loopx_workspace.paths import project_path


class _Page(NamedTuple):
    """The page that does what a command does. `{0}` is the id that the command names."""

    command: str
    words: str
    path: tuple[str, ...]


_ID = r"([^\W_][\w.-]*)"
_PAGES = (
    _Page(rf"goal set {_ID}", "the goal's settings", ("goals", "{0}", "settings")),
    _Page(r"goal set", "the goal's settings", ()),
    _Page(rf"goal resume {_ID}", "Resume, on the goal's page", ("goals", "{0}")),
    _Page(rf"goal merge {_ID}", "Merge, on the goal's page", ("goals", "{0}")),
    _Page(rf"goal diff {_ID}", "the review", ("goals", "{0}", "review")),
    _Page(rf"goal sync {_ID}", "Sync, in the review", ("goals", "{0}", "review")),
    _Page(r"goal add", "a new goal", ("new",)),
    _Page(r"goal list|status", "the goals", ("goals",)),
    _Page(rf"gate (?:show|approve|reject) {_ID}", "gate {0}", ("gates", "{0}")),
    _Page(r"gate list", "the open gates", ("",)),
    _Page(rf"todo (?:show|set|reopen|release|cancel) {_ID}", "todo {0}", ("todos", "{0}")),
    _Page(r"todo list", "the goal's board", ()),
    _Page(r"health", "Health", ("health",)),
    _Page(r"log$", "the evidence", ("evidence",)),
)
_WORDS = {
    "max_turns": "turn budget",
    "max_cost": "cost budget",
    "max_tokens": "token budget",
    "max_time": "time budget",
    "turn_timeout": "time for one turn",
    "check_timeout": "time for one check",
}
_FLAGS = {
    " (-m)": "",
    "with --no-check": "without the check",
    "with --no-preflight": "in the goal's settings",
    "Give --command": "Give an agent command",
}
_NAMES = "|".join(_WORDS)
_BUDGET = re.compile(rf"\b([Tt]he) budget ({_NAMES}) = ")
_NAME = re.compile(rf"(?<![\w./-])({_NAMES})(?![\w/=-]|\.\w)")
# A command is in backticks, or follows a colon up to the end of its line, clause or brackets.
_CODE = re.compile(r"`([^`\n]+)`|(?<=: )(loopx (?:(?!, or | {2}|\. )[^\n()\[])*[^\s()\[.,])")
_BUTTONS = {
    "setup": ("Try again", "Stop the goal"),
    "stall": ("Try again", "Cancel the todo"),
}


def spoken(text: str, project: str = "") -> Markup:
    """A message of LoopX's or a plugin's. With a project's id, it links to that one's pages.

    A command that no page stands in for is set as code.
    """
    return Markup("").join(_pieces(text, project))


def _pieces(text: str, project: str) -> Iterator[str]:
    position = 0
    for found in _CODE.finditer(text):
        yield _reworded(text[position : found.start()])
        yield _command(found[1] or found[2], project)
        position = found.end()
    yield _reworded(text[position:])


def _reworded(text: str) -> str:
    for flag, words in _FLAGS.items():
        text = text.replace(flag, words)
    text = _BUDGET.sub(lambda found: f"{found[1]} {_WORDS[found[2]]} of ", text)
    return _NAME.sub(lambda name: _WORDS[name[1]] if name.start() else _label(name[1]), text)


def _label(name: str) -> str:
    return _WORDS[name].capitalize()


def _command(code: str, project: str) -> str:
    for page in _PAGES:
        if found := re.match(rf"loopx (?:{page.command})(?![\w-])", code):
            words = page.words.format(*found.groups())
            if not (project and page.path):
                return words
            parts = (part.format(*found.groups()) for part in page.path if part)
            return Markup('<a href="{}">{}</a>').format(project_path(project, *parts), words)
    return Markup("<code>{}</code>").format(code)


def with_code(text: str) -> Markup:
    """Somebody's words, with what they put in backticks set as code, and nothing reworded."""
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if number % 2 else part
        for number, part in enumerate(re.split(r"`([^`\n]+)`", text))
    )


def asked(gate: Gate, line: str = "", project: str = "") -> Markup:
    """A gate's question, or one `line` of it, as befits whoever wrote it.

    The owner's is as typed, an agent's is Markdown, and LoopX's own is spoken.
    """
    if gate.kind != "question":
        said = spoken(visible(line or gate.question), project)
    elif gate.opened_by.startswith("owner"):
        said = Markup.escape(visible(line or gate.question))
    else:
        return with_code(visible(line)) if line else markdown(gate.question)
    return said if line else Markup('<p class="typed">{}</p>').format(said)


def gate_kind(gate: Gate) -> str:
    """`team.proposal` is "Proposal"."""
    return gate.kind.rpartition(".")[2].replace("_", " ").capitalize()


def gate_buttons(gate: Gate) -> tuple[str, str]:
    """The words on the buttons that approve and reject."""
    return _BUTTONS.get(gate.kind, ("Approve", "Reject"))
