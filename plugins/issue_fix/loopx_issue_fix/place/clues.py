"""What a report's text gives to search by."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import attrs

from .search import names, words

_MAX_CHARS = 60_000
_MAX_TERMS = 150
_MAX_PHRASES = 200
_MAX_MENTIONS = 200
_PHRASE = 4
_LEAD_WEIGHT = 2.0

_MENTION = re.compile(
    r'File "(?P<quoted>[^"\n]{1,400})", line (?P<at>\d{1,7})'
    r"|(?<![\w./\\@+-])(?P<path>[\w./\\@+-]{1,400}\.[A-Za-z]\w{0,40})"
    r"(?:(?::|#L|\(|:line | on line | in [\w<>]+\([^\n]*\n(?:.*\n){0,4}?-*> *)(?P<line>\d{1,7}))?"
)
_QUALIFIED = re.compile(r"\b[A-Za-z_]\w{0,60}(?:(?:\.|::|\\|/)[A-Za-z_]\w{0,60}){1,9}")
_MARKED = re.compile(r"`([^`\n]{1,200})`|, in (\w{3,80})$|\b(\w{3,80})\(|\.(\w{3,80})", re.M)
_COMPOUND = re.compile(r"\b(?=\w{0,80}(?:[A-Za-z0-9]_[A-Za-z0-9]|[a-z][A-Z]))\w{3,80}\b")
_MESSAGE = re.compile(
    r"(?im)(?:error|exception|warn(?:ing)?|panic(?:ked)?|fatal|failed|\berr)\b(.{10,300})"
    r"|\"([^\"\n]{15,300})\"|[`“']([^`”'\n]{15,300})[`”']"
)
_VERSION = re.compile(r"(?<![\w.])v?(\d{1,4}\.\d{1,4}(?:\.\d{1,4})?)(?![\w.]\w)")
_ADDRESS = re.compile(r"https?://[^\s)>\]]+")
_FILLER = frozenset(
    words(
        """
        a about actual after all also am an and any are as at be because been before behavior
        behaviour below bug but by can could describe did do does doesn don example expected
        following for from get got had has have here hi how i if in into is issue it its just like
        ll m me more my no not now of on one only or other our out please problem re reproduce s see
        seems should so some steps t than thanks that the their them then there these they think
        this to too up us use used using ve version want was way we were what when where which while
        will with work works would you your
        """
    )
)


class Mention(NamedTuple):
    """A path as the reporter has it. In a traceback, the innermost frame has a `depth` of 1."""

    path: str
    line: int | None
    depth: float


@attrs.frozen(kw_only=True)
class Clues:
    """`words`, `lead`, `names` and `code_names` map search terms to their weights.

    `code_names` are the identifiers that are written as code, and `modules` the qualified names.
    """

    words: Mapping[str, float]
    lead: Mapping[str, float]
    names: Mapping[str, float]
    code_names: Mapping[str, float]
    phrases: tuple[tuple[str, ...], ...]
    mentions: tuple[Mention, ...]
    modules: tuple[tuple[str, ...], ...]
    versions: tuple[str, ...]


def clues_in(lead: str, text: str) -> Clues:
    """`lead` is what counts most: the title, and any later correction."""
    whole = f"{lead}\n{text}"[:_MAX_CHARS]
    said = _ADDRESS.sub(" ", re.sub(r"~~[^~\n]+~~", " ", whole))
    marked = (name for found in _MARKED.findall(said) for name in names(" ".join(found)))
    as_code = Counter([*marked, *names(" ".join(_COMPOUND.findall(said)))])
    return Clues(
        words=_weights(words(said), words(lead)),
        lead=_weights(words(lead), []),
        names=_weights(names(said), names(lead)),
        code_names=_weights(list(as_code.elements()), names(lead)),
        phrases=tuple(dict.fromkeys(_phrases(said)))[:_MAX_PHRASES],
        mentions=_mentions(whole),
        modules=tuple(
            tuple(re.split(r"[.:\\/]+", name.lower()))
            for name in list(dict.fromkeys(_QUALIFIED.findall(said)))[:_MAX_MENTIONS]
        ),
        versions=tuple(dict.fromkeys(_VERSION.findall(said)))[:20],
    )


def _weights(terms: list[str], leading: list[str]) -> dict[str, float]:
    """A term that a log repeats a hundred times is not a hundred times as telling."""
    counts, lead = Counter(term for term in terms if term not in _FILLER), set(leading)
    weights = {
        term: 1 + math.log(count) + (_LEAD_WEIGHT if term in lead else 0)
        for term, count in counts.items()
    }
    return {term: weights[term] for term in sorted(weights, key=lambda t: -weights[t])[:_MAX_TERMS]}


def _phrases(text: str) -> Iterator[tuple[str, ...]]:
    """Short runs of each message's words, since a message is stored with gaps for its values."""
    for found in _MESSAGE.findall(text):
        stems = words(" ".join(found))
        for start in range(len(stems) - _PHRASE + 1):
            yield tuple(stems[start : start + _PHRASE])


def _mentions(text: str) -> tuple[Mention, ...]:
    found = [each for each in _MENTION.finditer(text) if not each[0].startswith("..")]
    # Python prints the innermost frame last; other languages print it first.
    python = [bool(each["quoted"]) or " in " in each[0] for each in found]
    mentions = [
        Mention(
            (each["quoted"] or each["path"]).replace("\\", "/"),
            int(line) if (line := each["at"] or each["line"]) else None,
            (at + 1) / len(found) if python[at] else 1 - at / len(found),
        )
        for at, each in enumerate(found)
    ]
    return tuple(sorted(mentions, key=lambda each: (not each.line, -each.depth))[:_MAX_MENTIONS])
