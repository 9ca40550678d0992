"""What a rule asks for and against, so that a repeat or a contradiction can be told. Pure.

Both tests are strict. A repeat that is missed costs a line of a brief; a wrong match loses a rule.
"""

import re
from functools import lru_cache

import attrs

from ..search.terms import stem


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？；])|\n+")
_INTERJECTION = re.compile(r"^(no|nope|yes|ok|okay|again|actually)\s*[,:.!–—-]+\s*", re.I)
_CONTRAST = re.compile(r"\b(instead of|rather than)\b")
_CLAUSE_END = re.compile(
    r"(?:, |, and | and )(?=(?:not|never|no|don'?t|do not|use|always)\b)|,? but "
)
_WORD = re.compile(r"[\w*/<>=+#@$-]+(?:[.'][\w*/-]+)*")
_NEGATIONS = _words("""
    never not no don't dont avoid stop forget mustn't shouldn't can't cannot forbidden
""")
_CIRCUMSTANCES = _words("""
    for in when on to under unless if except without before after inside outside from
""")
_FILLER = _words("""
    a actually again allowed already always an and any anymore are as be can do ever fine i is
    it it's its longer may must new now of ok okay our please prefer remember said should the
    told use using we with you your
""")
_PADDING = re.compile(r"\b(from now on|going forward|in (the )?future|make sure( to| that)?)\b")
_BEFORE_A_VERB = re.compile(r"\b(fine|ok|okay|allowed|forget|remember|not|you|need|have) to\b")
_SYNONYMS = {
    stem(word): stem(group[0])
    for group in (
        ("change", "edit", "touch", "modify", "alter"),
        ("add", "introduce"),
        ("remove", "delete"),
        ("dependency", "dep"),
        ("documentation", "doc"),
    )
    for word in group
}
#: A project takes one of each, so to ask for one is to give up the others.
_RIVALS = [
    {stem(word) for word in group.split()}
    for group in (
        "tabs spaces",
        "single double",
        "npm yarn pnpm bun",
        "pytest unittest",
        "jest vitest mocha",
        "requests httpx aiohttp urllib",
        "camelcase snake_case kebab-case",
        "absolute relative",
        "british american",
        "google numpy sphinx",
    )
]


@attrs.frozen
class Claim:
    """One clause. In "No mocks in unit tests", the `thing` is mocks and the rest is `where`."""

    wanted: bool
    thing: frozenset[str]
    where: frozenset[str]

    @property
    def words(self) -> frozenset[str]:
        return self.thing | self.where

    def overrules(self, older: "Claim") -> bool:
        """An exception to a wider rule does not overrule it."""
        if self.wanted != older.wanted:
            return bool(self.thing) and self.thing == older.thing and self.where <= older.where
        ours, theirs = self.words - older.words, older.words - self.words
        if len(ours) != 1 or len(theirs) != 1:
            return False
        pair = ours | theirs
        if all(word.isdecimal() for word in pair):
            return self.wanted and bool(self.words & _MEASURES)
        chosen = pair <= self.thing | older.thing
        return self.wanted and chosen and any(pair <= rivals for rivals in _RIVALS)


#: Two rules that differ in a number are rivals only if it is a limit, and not a name or version.
_MEASURES = frozenset(
    map(stem, _words("under most least maximum limit characters columns spaces length"))
)


def sentences(text: str) -> list[str]:
    parts = _SENTENCE_END.split(text.replace("’", "'"))
    return [said for part in parts if (said := _INTERJECTION.sub("", part.strip()))]


@lru_cache(maxsize=4096)
def stance_of(text: str) -> frozenset[Claim]:
    claims = (_claim(clause) for sentence in sentences(text) for clause in _clauses(sentence))
    return frozenset(claim for claim in claims if claim.words)


def repeats(text: str, older: str) -> bool:
    """Whether `text` asks for nothing that `older` does not."""
    if stance := stance_of(text):
        return stance <= stance_of(older)
    return text.casefold().split() == older.casefold().split()


def contradicts(text: str, older: str) -> bool:
    ours = stance_of(text)
    return any(new.overrules(old) for old in stance_of(older) - ours for new in ours)


def still_standing(older: str, text: str) -> str:
    """`older` without the sentences that `text` contradicts. One that also asks for more stays."""
    said = sentences(older)
    kept = [s for s in said if " and " in s or not contradicts(text, s)]
    return older if kept == said else " ".join(kept)


def _clauses(sentence: str) -> list[str]:
    plain = _BEFORE_A_VERB.sub(r"\1", _PADDING.sub("", sentence.casefold()))
    if "prefer" in plain:
        plain = plain.replace(" over ", ", not ")
    return _CLAUSE_END.split(_CONTRAST.sub(", not", plain))


def _claim(clause: str) -> Claim:
    wanted, thing, where = True, set[str](), set[str]()
    for word in _WORD.findall(clause):
        if word in _NEGATIONS and not where:
            wanted = not wanted
        elif where or word in _CIRCUMSTANCES:
            where.update(_term(word))
        else:
            thing.update(_term(word))
    return Claim(wanted, frozenset(thing), frozenset(where))


def _term(word: str) -> list[str]:
    if word in _FILLER or word == "-":
        return []
    root = stem(word) if word.isalpha() else word
    return [_SYNONYMS.get(root, root)]
