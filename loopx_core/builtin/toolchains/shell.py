"""Shell commands and scripts: which files a check runs, as opposed to those that it looks at."""

import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from loopx_core import Calls, Command, Manifest, OldCode, Toolchain

_INTERPRETER = r"(python|pypy)[\d.]*|(ba|z|da)?sh|node|tsx|deno|bun|ruby|perl|php|pytest|source|\."
_PREFIX = (
    r"\w+=.*|-.*|[\d.]+[smh]?|env|time|timeout|exec|nice|uv|poetry|pdm|pipenv|npx|run|if|then|!"
    r"|cross-env|nyc|c8|coverage"
)
_TAKES_A_VALUE = (
    r"-[WXr]|-[a-z]*o|--(with|extra|group|python|package|project|require|import|loader|env-file)"
)
_JUDGES = re.compile(r"(?i)(?<![a-z])(run)?(test|check|verif|valid|lint|assert|ci(?![a-z]))")


class Shell(Toolchain):
    manifest = Manifest(api_version=1, summary="Protects the scripts that a check runs")

    def calls(self, command: Command, project: OldCode) -> Calls:
        """A script often runs the product, so of what it runs only the likes of `verify` count."""
        paths = [p for p in _scripts(command.text) if not command.in_script or _JUDGES.search(p)]
        lines = [line for path in paths for line in _shell_lines(path, project)]
        commands = tuple(Command(line, in_script=True) for line in lines)
        return Calls(commands=commands, scripts=tuple(paths))


def _shell_lines(path: str, project: OldCode) -> list[str]:
    """The commands of a file, if it is a shell script."""
    suffix = PurePosixPath(path).suffix
    text = project.read(path) if suffix in ("", ".sh", ".bash") else ""
    if not (suffix or re.match(r"#!.*sh\b", text)):
        return []
    text = text.replace("\r", "").replace("\\\n", " ")
    text = re.sub(r"""(?m)(^|\s)#.*|\b(echo|printf) [^\n;&|]*|["']""", "", text)
    # A folder that is worked out, as in $(dirname $0)/lib.sh, could be any.
    return re.sub(r"\$(\([^()\n]*\)|\{[^{}\n]*\}|\w+)/(\.\./)*", "./", text).splitlines()


def _scripts(check: str) -> Iterator[str]:
    """The files that a shell command runs, as opposed to those that it only looks at."""
    for before, word in _programs(check):
        path = PurePosixPath(word.partition("::")[0])
        is_script = (
            path.suffix or before.endswith("sh") or ("/" in word and not before.strip(";&|()"))
        )
        if "--doctest-modules" in check and re.fullmatch(r"(.*/)?pytest|-[^m].*", before):
            continue  # It names the product.
        if re.fullmatch(r"-[a-z]*c", before):
            yield from _scripts(word)
        elif before == "-m":
            yield f"{word.replace('.', '/')}.py"
        elif is_script and not path.is_absolute():
            yield str(path)


def _programs(check: str) -> Iterator[tuple[str, str]]:
    """Each command's first word that is no wrapper or interpreter, with the word before it."""
    lexer = shlex.shlex(check.replace("\n", "\n ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = check.split()
    looking = True
    for before, word in zip(["", *words], words, strict=False):
        skipped = re.fullmatch(_PREFIX, word) or re.fullmatch(_INTERPRETER, word.rpartition("/")[2])
        skipped = skipped or re.fullmatch(_TAKES_A_VALUE, before)
        if not word.strip(";&|()"):
            looking = True
        elif looking and not skipped:
            looking = False
            yield before, word
