"""What kind of file a path is. Docs and changelogs are of no kind, and so crowd out no code."""

import re
from enum import StrEnum

_PROGRAMS = frozenset(
    """
    py pyx pxd js jsx mjs cjs ts tsx mts cts vue svelte astro go rs java kt kts scala groovy clj
    cljs c h cc cpp cxx hh hpp hxx cu m mm cs fs vb rb rake php swift dart lua pl pm r jl ex exs erl
    hs ml elm zig nim sh bash zsh ps1 tcl sql f90 sol v sv vhd el vim y l
    """.split()  # noqa: SIM905
)
_RESOURCES = frozenset(
    """
    pyi css scss less html jinja j2 erb hbs tmpl tpl xml json yml yaml toml cfg ini proto graphql tf
    cmake gradle sty
    """.split()  # noqa: SIM905
)
_ASIDE = re.compile(
    r"(?i)(?:^|/)(?:docs?|examples?|samples?|demos?|bench\w*|scripts|\.\w+|vendor|third_party|deps"
    r"|dist|build|locales?|testing)/|(?:^|/)(?:setup|conftest|\.\w+)\.\w+$|\.d\.ts$"
)
_TEST = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|testdata)/"
    r"|(?:^|/)(?:test_[^/]*|tests?\.\w+)$|(?:[._-](?:test|spec)|[a-z]Tests?)\.\w+$"
)
_GENERATED = re.compile(r"(?:^|/)node_modules/|[.-](?:min|lock|pb|bundle)\.\w+$|_pb2\.py$")


class Kind(StrEnum):
    CODE = "code"
    TEST = "test"


def kind_of(path: str) -> Kind | None:
    ending = _ending(path)
    if _GENERATED.search(path) or not path.isprintable():
        return None
    if looks_like_test(path):
        return Kind.TEST if ending in _PROGRAMS else None
    return Kind.CODE if ending in _PROGRAMS or ending in _RESOURCES else None


def looks_like_test(path: str) -> bool:
    """A quick guess for an index or a history, whatever the settings. `Suite` decides on work."""
    return bool(_TEST.search(path))


def is_aside(path: str) -> bool:
    """Whether code is seldom where a bug is: an example, a tool, a copy, or data."""
    return _ending(path) not in _PROGRAMS or bool(_ASIDE.search(path))


def _ending(path: str) -> str:
    return path.rpartition(".")[2].lower()
