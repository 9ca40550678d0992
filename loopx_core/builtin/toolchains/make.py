"""make, CMake and other task runners."""

import re
from collections.abc import Iterable

from loopx_core import (
    Calls,
    Command,
    Conventions,
    LoopXError,
    Manifest,
    MixedFile,
    OldCode,
    Preparation,
    Split,
    Toolchain,
)
from loopx_core.builtin.toolchains.statements import undo_test_edits

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


class Make(Toolchain):
    manifest = Manifest(api_version=1, summary="make and CMake")
    conventions = Conventions(
        sources=("*.c", "*.h", "*.cc", "*.cpp", "*.hpp"),
        mixed=("CMakeLists.txt",),
        read_by={
            "make": tuple(f"/{name}" for name in _MAKEFILES),
            "just": ("/justfile", "/Justfile"),
            "rake": ("/Rakefile",),
        },
        cannot_start=(
            r"(?m)^g?make: \*\*\* "
            r"((No rule to make target .[^']*'\.|No targets specified).*|.*Error 127)$"
        ),
    )

    def calls(self, command: Command, project: OldCode) -> Calls:
        words = re.findall(r"[\w:.-]+", command.text)
        if "make" not in words:
            return Calls()
        recipes = _recipes(next(filter(None, map(project.read, _MAKEFILES)), ""))
        named = [recipes[word] for word in words if word in recipes]
        default = list(recipes.values())[:1]
        return Calls(commands=tuple(map(Command, named or default)))

    def split(self, file: MixedFile) -> Split:
        return Split(undo_test_edits(file.old, file.new, r"(?m)^(?=[ \t#]*\w+[ \t]*\()"), file.old)

    def prepare(self, workdir: Preparation) -> Iterable[str]:
        for cache in workdir.folder.glob("*/CMakeCache.txt"):
            if not workdir.differs(path := str(cache.relative_to(workdir.folder))):
                raise LoopXError(
                    f"{path} is your CMake build's, so a copy would build your checkout.\n"
                    "Do not `copy` that folder. Make it in the check or in `setup`: cmake -B build"
                )
        return ()


def _recipes(text: str) -> dict[str, str]:
    """The commands of each target that is a plain word, and so names a task and not a product."""
    text = text.replace("\r", "").replace("\\\n", " ")
    values = dict(re.findall(r"(?m)^(\w+) *[:?]?= *([^$#\n]*)$", text))
    # The likely value of an unknown $(PYTHON) or $(MAKE) is its name.
    text = re.sub(r"\$[({](\w+)[)}]", lambda name: values.get(name[1], name[1].lower()), text)
    text = re.sub(r"(?m)^\t[ @+-]*", "\t", re.sub(r"\$\(.*\)", "_", text))
    rules = re.findall(r"(?m)^([\w-]+) *::?(?![:=])([^\n#]*).*((?:\n+[\t#].*)*)", text)
    return {name: f"make {name} {needs}{recipe}" for name, needs, recipe in rules}
