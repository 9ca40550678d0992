"""What a turn's agent reads by itself, in files such as AGENTS.md, so that a brief need not."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from loopx_core import GitError, State, git

from ..memory import Kind, Memory
from ..task import Task

#: The files at the top of a repository that each provider's program loads. Codex takes the first.
_CLAUDE = ("CLAUDE.md", ".claude/CLAUDE.md")
_CODEX, _CODEX_BYTES = ("AGENTS.override.md", "AGENTS.md"), 32 * 1024
_IMPORT = re.compile(r"(?m)^@(\S+)[ \t]*\r?$")


class AgentReads:
    """Looks at the commit that the agent gets: a file that is not committed is not in a workdir."""

    def __init__(self, state: State, task: Task, named: Sequence[str]) -> None:
        self._state, self._task, self._named = state, task, named

    def holder_of(self, memory: Memory) -> str:
        """The file in which the agent reads this memory, if there is one."""
        said = " ".join(memory.with_paths(memory.text).split())
        if memory.kind is Kind.DOCUMENT:
            source = " ".join(self._files.get(memory.source, "").split())
            return memory.source if said in source else ""
        return next((file for file, text in self._files.items() if said in _items(text)), "")

    @cached_property
    def _files(self) -> dict[str, str]:
        state, task = self._state, self._task
        if not task.goal or not task.todo:
            return {}
        todo = state.todo(task.todo)
        commit = todo.progress.work or state.goal(task.goal).head
        if not commit:
            return {}
        running = state.turns(todo=todo.id, running=True, limit=1)
        providers = [t.provider for t in running] or state.settings(task.goal, todo.id).providers

        def read(names: Sequence[str]) -> dict[str, str]:
            return {name: text for name in names if (text := _at(state.snapshots, commit, name))}

        files = read(self._named)
        if "claude" in providers[:1]:
            for name, text in read(_CLAUDE).items():
                beside = (posixpath.join(posixpath.dirname(name), n) for n in _IMPORT.findall(text))
                files |= {name: text} | read([posixpath.normpath(path) for path in beside][:10])
        elif "codex" in providers[:1]:
            for name, text in list(read(_CODEX).items())[:1]:
                files[name] = text.encode(errors="replace")[:_CODEX_BYTES].decode(errors="ignore")
        return files


@lru_cache(maxsize=32)
def _at(repository: Path, commit: str, path: str) -> str:
    """A file's text, through a link if it is one. Empty if there is none."""
    try:
        reply = git(
            *("--git-dir", repository, "cat-file", "--batch", "--follow-symlinks"),
            input=f"{commit}:{path}\n",
        )
    except GitError:
        return ""
    header, _, text = reply.partition("\n")
    return text.removeprefix("\ufeff") if header.split()[1:2] == ["blob"] else ""


@lru_cache(maxsize=8)
def _items(text: str) -> frozenset[str]:
    from .items import items_of

    return frozenset(item.text for item in items_of(text))
