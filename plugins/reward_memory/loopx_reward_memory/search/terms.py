"""Turns text into index terms: stemmed words, the parts of identifiers, and CJK character pairs."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise

import snowballstemmer  # type: ignore[import-untyped]

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
_HIRAGANA = "\u3041-\u3096"
_KATAKANA = "\u30a1-\u30fa\u30fc"
_HANGUL_AND_THAI = "\uac00-\ud7a3\u0e01-\u0e4e"
_UNSPACED = _HAN + _HIRAGANA + _KATAKANA + _HANGUL_AND_THAI

# A change of script is the only word boundary that Japanese text shows.
_WORD = re.compile(
    rf"[^\W{_UNSPACED}]+|[{_HAN}]+|[{_HIRAGANA}]+|[{_KATAKANA}]+|[{_HANGUL_AND_THAI}]+"
)
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]").match
_IS_HAN = re.compile(rf"[{_HAN}]").match
_IS_HIRAGANA = re.compile(rf"[{_HIRAGANA}]").match
_PART_BOUNDARY = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LONGEST_TERM = 64

_STOP_WORDS = """
    a about above after again all also am an and any are as at be because been before being below
    between both but by can could d did do does doing done down during each few for from further
    had has have having he her here hers herself him himself his how i if in into is it its itself
    just ll m me might more most must my myself no nor not of off on once only or other our ours
    out over own re s same shall she should so some such t than that the their theirs them
    themselves then there these they this those through to too under until up us ve very was we
    were what when where which while who whom whose why will with would you your yours
"""
_STOP = frozenset(_STOP_WORDS.split())


def index_terms(text: str) -> list[str]:
    """Every term under which `text` is found, in order, repeats kept."""
    return list(chain.from_iterable(map(_indexed, _words(text))))


def content_terms(text: str) -> dict[str, str]:
    """The distinct terms of `text` that carry meaning, each with a word that spells it.

    Stop words are left out, and so is hiragana, which mostly spells particles and endings.
    """
    return {
        term: spelling
        for word in dict.fromkeys(_words(text))
        for term, spelling in _spelled(word)
        if spelling not in _STOP and not _IS_HIRAGANA(spelling)
    }


def telling_terms(text: str) -> dict[str, str]:
    """The content terms, without those that nearly every todo and lesson has."""
    return {term: word for term, word in content_terms(text).items() if term not in _EVERYDAY}


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    stemmer = snowballstemmer.stemmer("english")  # An instance must not be shared between threads.
    return str(stemmer.stemWord(word[:_LONGEST_TERM]))


def query_terms(text: str) -> dict[str, str]:
    """What to search for: the content terms or, when there are none, every term."""
    return content_terms(text) or dict(chain.from_iterable(map(_spelled, _words(text))))


def is_plain_word(spelling: str) -> bool:
    """Whether a model can be expected to know this word, unlike a number or a character pair."""
    return spelling.isalpha() and 3 <= len(spelling) <= 20 and not _IS_UNSPACED(spelling)


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", _COLOUR.sub(" ", text)))


@lru_cache(maxsize=1 << 17)
def _indexed(word: str) -> tuple[str, ...]:
    terms = tuple(term for term, _ in _spelled(word))
    # One Han character can be a whole word, so a query may hold it alone.
    return (*terms, *word) if len(word) > 1 and _IS_HAN(word) else terms


def _spelled(word: str) -> list[tuple[str, str]]:
    if _IS_UNSPACED(word):
        return [(pair, pair) for pair in list(map("".join, pairwise(word))) or [word]]
    plain = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    parts = [part.casefold() for part in _PART_BOUNDARY.split(plain) if part]
    if len(parts) > 1:  # The joined form lets read_file, readFile and readfile meet.
        parts.append("".join(parts))
    return [(stem(part), part) for part in parts]


_EVERYDAY = frozenset(
    content_terms(
        "add agent attempt bug cause change check claim code create edit ensure error fail failure"
        " feature file fix get goal green implement issue make need new owner pass please project"
        " py reject run set src support test todo try update use work write"
    )
)
