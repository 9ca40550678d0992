"""Scripted members. A script runs in this process, which is cheap, or else in one of its own.

It has `brief`, `todo`, `turn`, `attempt` (on this todo, from 1), `read` (the brief with each file
that it names), `workdir`, `write(path, text)`, `result(**fields)`, `say(outcome, summary, **team)`,
and json, re, time and Path.
"""

import json
import time
from pathlib import Path
from textwrap import dedent

from loopx_core import Receipt

_PRELUDE = """
import re
named = (Path(path.rstrip(".")) for path in re.findall(r"/[\\w./-]+", brief))
read = brief + "".join(p.read_text() for p in named if p.suffix == ".md" and p.is_file())
log = Path({outside!r}, todo.partition("-")[0] + ".briefs")
with log.open("a") as file:
    print(json.dumps(read), file=file)
attempt = len(log.read_text().splitlines())

def say(outcome="progress", summary="", **team):
    result(outcome=outcome, summary=summary, data={{"team": team}})
"""


class Scripts:
    """Takes the place of one kernel's provider `command`, and hands it what it does not know."""

    def __init__(self, project, kernel):
        self._project, self._sources = project, {}
        self._real = kernel.plugins.load("provider", "command")
        self.manifest = self._real.manifest
        kernel.register("command", self, "provider")

    def command(self, source, *, process=False):
        source = _PRELUDE.format(outside=str(self._project.outside)) + dedent(source)
        command = self._project.agent(f"workdir = Path()\n{source}")
        if not process:
            self._sources[command] = source
        return command

    def run(self, request):
        if request.settings.command not in self._sources:
            return self._real.run(request)

        def write(path, text):
            (request.workdir / path).write_text(text)

        scope = {"json": json, "time": time, "Path": Path, "workdir": request.workdir}
        scope |= {"brief": request.brief, "todo": request.todo.id, "write": write}
        scope["turn"] = int(request.turn.rpartition("-")[2])
        scope["result"] = lambda **fields: write(request.result_file, json.dumps(fields))
        exec(self._sources[request.settings.command], scope)
        return Receipt()
