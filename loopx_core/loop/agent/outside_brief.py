"""The brief for an agent that LoopX did not start. It is kept until that agent submits work."""

import json
import shutil
from pathlib import Path

from attrs import evolve

from loopx_core.kernel.handle import Kernel
from loopx_core.loop.agent.brief import Brief
from loopx_core.state.convert import encode
from loopx_core.state.values import Turn
from loopx_core.system.files import remove, write_atomically


def brief_for(kernel: Kernel, todo: str, *, how_to_report: str = "") -> str:
    """The brief for an agent that LoopX did not start. The turns that it submits keep it."""
    found = kernel.state().todo(todo)
    folder = _folder_of(kernel, found.id)
    brief = Brief(kernel.as_loop(), found, folder, how_to_report)
    text = brief.write()
    write_atomically(folder / "brief.md", text, durable=False)
    write_atomically(folder / "used.json", encode(brief.used), durable=False)
    return text


def with_last_brief(kernel: Kernel, turn: Turn) -> Turn:
    """Give a turn the files of its todo's last `brief_for`, and the records that it used."""
    folder = _folder_of(kernel, turn.todo)
    if not (folder / "used.json").exists():
        return turn
    shutil.copytree(folder, kernel.turn_folder(turn.id), dirs_exist_ok=True)
    used = json.loads((folder / "used.json").read_bytes())
    return evolve(turn, used={name: tuple(keys) for name, keys in used.items()})


def drop_last_brief(kernel: Kernel, todo: str) -> None:
    remove(_folder_of(kernel, todo))


def _folder_of(kernel: Kernel, todo: str) -> Path:
    return kernel.project_folder / "turns" / f"todo-{todo}"
