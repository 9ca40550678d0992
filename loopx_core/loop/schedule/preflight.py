"""Before the first turn is paid for: can the check run, and would it test the agent's work?"""

import re
from collections.abc import Iterable

from loopx_core.loop.judge.checks import Checker, how_it_failed
from loopx_core.loop.judge.protection import CommitFiles, called
from loopx_core.loop.work.job import Job
from loopx_core.loop.work.workbench import Preparing
from loopx_core.state.errors import LoopXError
from loopx_core.state.values import CheckRun, Goal, Todo, Tried

_OVERRULE = "or overrule this with --no-preflight."
_ABSENT = re.compile(
    r"(?i)no such file|not a directory|not (found|exist)|can(no|')t (cd|find|open)|ENOENT"
    r"|failed to change working directory"
)


def refuse_wrong_folder(job: Job) -> None:
    root, check = job.owner.root, job.settings.check
    if re.search(re.escape(str(root)) + r"(?![\w.-])", check):
        raise LoopXError(
            f"The check names {root}, so it would test your checkout and not the agent's work.\n"
            f"Use relative paths, {_OVERRULE}"
        )
    workdir = Preparing(job)
    for obstacle in job.toolchains.ask(
        "obstacle", lambda toolchain: toolchain.obstacle(check, workdir), is_waiting=workdir.is_busy
    ):
        if obstacle:
            raise LoopXError(f"{obstacle.removesuffix('.')}, {_OVERRULE}")


def try_check(job: Job, goal: Goal) -> CheckRun:
    check = job.settings.check
    run = Checker(job, goal.checkout if job.in_place else "").run(check, goal.head, Tried.OLD_CODE)
    if not run.passed:
        _refuse_false_start(job, goal, run)
    elif not job.kernel.state().count(Todo, goal.id):
        job.context.notice(
            goal.id, "The check passes already, so only new tests can prove this work."
        )
    return run


def _refuse_false_start(job: Job, goal: Goal, run: CheckRun) -> None:
    """A red that no work on the code could turn green would use up turns for nothing."""
    tail = re.sub(r"\x1b\[[\d;]*m", "", run.tail).strip()
    missed = [] if job.in_place else _missed(job, tail, job.owner.untracked())
    if named := [name for name in missed if _mentions(run.command, name)]:
        raise LoopXError(
            f"The check needs {named[0]}, which is not in git and so not in the workdir.\n"
            f"Make it in the check or in `setup`, commit or `copy` it, {_OVERRULE}"
        )
    cause = ""
    scripts = called(job.toolchains, [run.command], CommitFiles(job.vault, goal.head)).scripts
    if absent := _missed(job, tail, scripts):
        cause = f"there is no {absent[0]} in the project's top folder, where checks run."
    elif said := job.toolchains.cannot_start(tail):
        cause = said
    elif not run.started:
        cause = tail.rpartition("\n")[2] or how_it_failed(run)
    if cause:
        raise LoopXError(
            f"The check cannot start: {cause[-200:]}\n"
            f"Install, commit or `copy` what it needs, correct it with `loopx goal set {job.goal} "
            f"--check`, {_OVERRULE}"
        )
    if missed:
        text = f"The failing check looks for {missed[0]}, which is not in git or in the workdir."
        job.context.notice(job.goal, f"{text} If it is needed, set `copy` or `setup`.")


def _missed(job: Job, output: str, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that are absent, and whose absence a check's output complains of."""
    folder = job.context.root if job.in_place else job.workdir.folder
    output = "\n".join(filter(_ABSENT.search, output.replace(f"{folder}/", "").splitlines()))
    names = (name for name in paths if name in output)
    return [name for name in names if _mentions(output, name) and not (folder / name).exists()]


def _mentions(text: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w./-])(\.\.?/)*{re.escape(path)}(?![\w-]|\.\w)", text))
