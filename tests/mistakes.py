"""Calls every command, the plugins' too, in mistaken ways, and prints each traceback that comes.

    python -m tests.mistakes FOLDER [COUNT [COMMAND...]]

Each call is the example from the command's help, with one value made wrong or in a place where it
cannot work. COUNT is how many of them each command gets, by a fixed seed. With none, it gets all,
which takes some minutes. It all happens in the empty FOLDER and in this one process, which can
neither listen nor connect.
"""

import gc
import io
import os
import random
import re
import shlex
import shutil
import signal
import socket
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryFile

import click

from loopx_core import Kernel, cli, git
from tests import surface

TEXTS = ("", " ", "nothing", "-1", "9" * 30, "nan", "1e999", "x" * 5000, "\udcff", "a\nb", "(['%{")
PATHS = (".", "binary", "unreadable", "empty.json", "loop", "binary/below", "~nobody-here/x")
PLACES = ("no project", "no repository", "no commit", "deleted folder")

# These go on until they are stopped, name an address, or choose a real agent.
_NEVER = {"--watch", "--follow", "--run", "--serve", "--open", "--host", "--allow-host"}
_NOT_FROM_EXAMPLES = {*_NEVER, "--provider", "--command", "--check"}
_FREE_TEXT = {"objective", "title", "text", "message", "detail", "question", "brief"}
_ENDLESS = {"loopx learn work", "loopx mcp", "loopx demo"}

_FILES = {
    "bug.md": "# It breaks\n\nRun it, and see.\n",
    "drafts/launch.md": "# Launch\n\nIt is out.\n",
    "docs/deploy.md": "# Deploy\n\nPush it.\n",
    "specs/001-albums/tasks.md": "- [ ] One\n- [ ] Two\n",
    "CLAUDE.md": "- Never edit generated files.\n",
    "empty.json": "",
}
_SET_UP = """\
goal add Tests --id tests
todo add One
todo add Two
todo add Three
run --once
gate add Sure? --todo t3
content add drafts/launch.md
memory ingest docs
team add alice --role developer
team add bob"""


class Hung(BaseException):
    pass


def call(words):
    """The exit code, and what was printed. A traceback is printed too, as Python would."""
    sys.argv, sys.stdin = ["loopx", *words], io.TextIOWrapper(io.BytesIO())
    signal.alarm(120)
    with (
        TemporaryFile("w+", 1, "utf-8") as output,
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        try:
            code = cli.main()
        except SystemExit as exit:
            code = exit.code
        except (Exception, Hung):
            code = 1
            output.write(traceback.format_exc(-4))
        output.seek(0)
        said = output.read()
    signal.alarm(0)
    gc.collect()  # This closes the store, as the end of a process would.
    gc.freeze()
    return code or 0, said


def example(path, command):
    """The values that the help's example gives, by parameter."""
    found = re.search(rf"(?m)^ *{path}\b(.*?)( [>&].*)?$", command.help.partition("Example")[2])
    words = shlex.split(found[1]) if found else []
    given = command.make_parser(click.Context(command)).parse_args(words)[0]
    return {
        each: given[each.name]
        for each in command.params
        if isinstance(given.get(each.name), str | list | tuple | bool)
        and _NOT_FROM_EXAMPLES.isdisjoint(each.opts)
    }


def line(path, values):
    options, arguments = [], []
    for parameter, value in values.items():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, bool):
                options.append((parameter.opts if each else parameter.secondary_opts)[-1])
            elif isinstance(parameter, click.Argument):
                arguments.append(each)
            else:
                options.append(f"{parameter.opts[-1]}={each}")
    return [*path.split()[1:], *options, *(["--", *arguments] if arguments else [])]


def mistakes(path, command):
    """Each a place, and the words to say there."""
    right = example(path, command)
    yield "project", path.split()[1:]
    yield from ((place, line(path, right)) for place in PLACES)
    for parameter in command.params:
        if not _NEVER.isdisjoint(parameter.opts) or getattr(parameter, "hidden", False):
            continue
        if getattr(parameter, "is_flag", False):
            yield "project", line(path, right | {parameter: True})
            continue
        # Any text is a right value for a command or a title, and would only start the real work.
        is_free_text = parameter.metavar == "CMD" or parameter.name in _FREE_TEXT
        for value in ("", "\udcff") if is_free_text else (*TEXTS, *PATHS):
            values = {each: right[each] for each in command.params if each in right}
            yield "project", line(path, values | {parameter: value})


class Places:
    """The folders to make mistakes in."""

    def __init__(self, top):
        self.live, self.saved = top / "live", top / "saved"
        os.environ.update(HOME=str(self.live), LOOPX_HOME=str(self.live / "home"))
        for name in ("home", "no repository"):
            (self.live / name).mkdir(parents=True)
        (self.live / "home/settings.toml").write_text(
            'command = "echo >> $LOOPX_TODO"\ncheck = "true"\nmax_turns = 1\nunconfined = true\n'
        )
        (self.live / ".gitconfig").write_text("[user]\nname = Owner\nemail = o@example.invalid\n")
        for name in ("no commit", "no project", "project"):
            git("init", "-q", "-b", "main", "--template=", self.live / name)
        git("commit", "--allow-empty", "-m", "Nothing", cwd=self.live / "no project")
        self._fill(self.live / "project")
        self._as_saved = self._history()
        shutil.copytree(self.live, self.saved, symlinks=True)

    def _fill(self, project):
        os.chdir(project)
        for name, text in _FILES.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        Path("binary").write_bytes(bytes(range(256)))
        Path("loop").symlink_to("loop")
        Path("unreadable").touch()
        git("add", ".")
        git("commit", "-m", "Add files")
        for words in _SET_UP.split("\n"):
            code, said = call(words.split())
            assert code not in (1, 2), said

    def _history(self):
        with Kernel.open(self.live / "project") as kernel:
            return kernel.state().head()

    def put_back(self):
        if self._history() != self._as_saved:
            shutil.rmtree(self.live)
            shutil.copytree(self.saved, self.live, symlinks=True)
        (self.live / "project/unreadable").chmod(0)

    def enter(self, place):
        (self.live / place).mkdir(exist_ok=True)
        os.chdir(self.live / place)
        if place == "deleted folder":
            (self.live / place).rmdir()


def _no_network(*_):
    raise PermissionError(13, "No network here")


def _audit(event, _arguments):
    if event.startswith(("socket.connect", "socket.sendto", "socket.getaddr", "socket.gethostby")):
        _no_network()


def _hung(*_):
    raise Hung


def main(folder, count=0, *only):
    sys.addaudithook(_audit)
    socket.socket.listen = _no_network
    signal.signal(signal.SIGALRM, _hung)
    programs = [str(Path(sys.executable).parent), str(Path(shutil.which("git")).parent), os.defpath]
    os.environ.clear()
    os.environ.update(PATH=os.pathsep.join(programs), GIT_EDITOR="true", BROWSER="true")
    places, calls, faults = Places(Path(folder).resolve()), 0, 0
    for path, command in surface.commands():
        is_group = isinstance(command, click.Group) and not command.invoke_without_command
        if is_group or path in _ENDLESS or (only and path.split()[1] not in only):
            continue
        every = list(mistakes(path, command))
        chosen = random.Random(path).sample(every, min(int(count) or len(every), len(every)))
        places.put_back()
        for place, words in chosen:
            places.enter(place)
            said, calls = call(words)[1], calls + 1
            if "Traceback (most recent call last)" in said:
                faults += 1
                print(f"In {place}: loopx {words!a:.200}\n{said[-1500:]}", flush=True)
    print(f"{calls} calls, {faults} tracebacks.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
