"""What a check runs, read from its words: itself, or through scripts and recipes."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath

_INTERPRETER = r"(python|pypy)[\d.]*|(ba|z|da)?sh|node|tsx|deno|bun|ruby|perl|php|pytest|source|\."
_PREFIX = (
    r"\w+=.*|-.*|[\d.]+[smh]?|env|time|timeout|exec|nice|uv|poetry|pdm|pipenv|npx|run|if|then|!"
    r"|cross-env|nyc|c8|coverage"
)
_TAKES_A_VALUE = (
    r"-[WXr]|-[a-z]*o|--(with|extra|group|python|package|project|require|import|loader|env-file)"
)
_JUDGES = re.compile(r"(?i)(?<![a-z])(run)?(test|check|verif|valid|lint|assert|ci(?![a-z]))")


def called(checks: Sequence[str], read: Callable[[str], str]) -> tuple[set[str], set[str]]:
    """The words of all the commands that the checks lead to, and the scripts that judge the work.

    A shell script often runs the product, so of what it runs only the likes of `verify.py` count.
    """
    commands, paths = [(check, False) for check in checks], set[str]()
    seen = set(commands)
    for command, in_script in commands:  # It grows.
        runs = [path for path in scripts(command) if not in_script or _JUDGES.search(path)]
        paths.update(runs)
        further = {(task, False) for task in _tasks(command, read)}
        further |= {(line, True) for path in runs for line in _shell_lines(path, read)}
        commands += further - seen
        seen |= further
    return {word for command, _ in commands for word in re.findall(r"[\w-]+", command)}, paths


def _tasks(command: str, read: Callable[[str], str]) -> list[str]:
    """The package scripts and make recipes that a command names."""
    words, tasks = re.findall(r"[\w:.-]+", command), []
    if {"npm", "pnpm", "yarn", "bun"} & {*words}:
        known = _package_scripts(read("package.json"))
        tasks += [known.get(f"{hook}{w}", "") for w in words for hook in ("pre", "", "post")]
    if "make" in words:
        known = _recipes(read("GNUmakefile") or read("makefile") or read("Makefile"))
        tasks += [known[word] for word in words if word in known] or [*known.values()][:1]
    return tasks


def _shell_lines(path: str, read: Callable[[str], str]) -> list[str]:
    """The commands of a file, if it is a shell script."""
    suffix = PurePosixPath(path).suffix
    text = read(path) if suffix in ("", ".sh", ".bash") else ""
    if not (suffix or re.match(r"#!.*sh\b", text)):
        return []
    text = text.replace("\r", "").replace("\\\n", " ")
    text = re.sub(r"""(?m)(^|\s)#.*|\b(echo|printf) [^\n;&|]*|["']""", "", text)
    # A folder that is worked out, as in $(dirname $0)/lib.sh, could be any.
    return re.sub(r"\$(\([^()\n]*\)|\{[^{}\n]*\}|\w+)/(\.\./)*", "./", text).splitlines()


def _package_scripts(text: str) -> dict[str, str]:
    try:
        return {name: str(script) for name, script in json.loads(text)["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def _recipes(text: str) -> dict[str, str]:
    """The commands of each target that is a plain word, and so names a task and not a product."""
    text = text.replace("\r", "").replace("\\\n", " ")
    values = dict(re.findall(r"(?m)^(\w+) *[:?]?= *([^$#\n]*)$", text))
    # The likely value of an unknown $(PYTHON) or $(MAKE) is its name.
    text = re.sub(r"\$[({](\w+)[)}]", lambda name: values.get(name[1], name[1].lower()), text)
    text = re.sub(r"(?m)^\t[ @+-]*", "\t", re.sub(r"\$\(.*\)", "_", text))
    rules = re.findall(r"(?m)^([\w-]+) *::?(?![:=])([^\n#]*).*((?:\n+[\t#].*)*)", text)
    return {name: f"make {name} {needs}{recipe}" for name, needs, recipe in rules}


def scripts(check: str) -> Iterator[str]:
    """The files that a shell command runs, as opposed to those that it only looks at."""
    for before, word in _programs(check):
        path = PurePosixPath(word.partition("::")[0])
        is_script = (
            path.suffix or before.endswith("sh") or ("/" in word and not before.strip(";&|()"))
        )
        if "--doctest-modules" in check and re.fullmatch(r"(.*/)?pytest|-[^m].*", before):
            continue  # It names the product.
        if re.fullmatch(r"-[a-z]*c", before):
            yield from scripts(word)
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
