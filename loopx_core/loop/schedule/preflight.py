"""Before the first turn is paid for: can the check run, and would it test the agent's work?"""

import re
from collections.abc import Iterable

from loopx_core.loop.judge.checks import Checker, how_it_failed
from loopx_core.loop.judge.protection import CommitFiles, called
from loopx_core.loop.programs.lookup import Lookup
from loopx_core.loop.work.copies import INCLUDES
from loopx_core.loop.work.job import Job
from loopx_core.loop.work.packages import Preparing
from loopx_core.state.errors import LoopXError
from loopx_core.state.secrets import is_dotenv
from loopx_core.state.values import CheckRun, Goal, Todo, Tried

_OVERRULE = "or overrule this with --no-preflight."
_ABSENT = re.compile(
    r"(?i)no such file|not a directory|not (found|exist)|can(no|')t (cd|find|open)|ENOENT"
    r"|failed to change working directory"
)
_UNSET = re.compile(
    rf"{_ABSENT.pattern}|KeyError|missing|required|unset"
    r"|not (set|defined|present)|undefined|must be"
)
_VARIABLE = re.compile(r"(?m)^(?:export +)?([A-Z][A-Z\d_]{3,}) *=")
_DOTENV_BYTES = 256 * 1024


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


def refuse_missing_program(job: Job, todo: Todo) -> None:
    """A todo's own check runs only after its turn. A script may be the todo's to write."""
    settings = job.kernel.state().settings(todo.goal, todo.id)
    if not (todo.check and settings.preflight) or settings.setup:  # That may install anything.
        return
    folders = (job.owner.root, job.workdir.folder)
    faults = [Lookup(folder).fault(todo.check, brought=None, in_git=False) for folder in folders]
    if all(faults):
        raise LoopXError(
            f"The check of todo {todo.id} cannot start: {faults[0]}\n"
            f"Install it, correct it with `loopx todo set {todo.id} --check`, {_OVERRULE}"
        )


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
    if run.exit_code is None:
        raise LoopXError(
            f"The check did not end in {job.settings.check_timeout}, before any work.\n"
            f"Give it longer with `loopx goal set {job.goal} --set check_timeout=TIME`, {_OVERRULE}"
        )
    tail = run.tail.strip()
    missed = [] if job.in_place else _missed(job, tail, job.owner.untracked())
    if named := [name for name in missed if _mentions(run.command, name)]:
        raise LoopXError(
            f"The check needs {named[0]}, which is not in git and so not in the workdir.\n"
            f"Make it in the check or in `setup`, commit or `copy` it, {_OVERRULE}"
        )
    if not job.in_place and (needed := _needed_variables(job, tail)):
        raise LoopXError(
            f"The check fails for lack of {needed}, which git ignores, and a workdir lacks.\n"
            f"Name it in `copy` or in {INCLUDES}, {_OVERRULE}"
        )
    job.confinement_notes()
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


def _needed_variables(job: Job, output: str) -> str:
    """The owner's `.env` or the like that the output speaks of, by name or by a variable in it."""
    root, folder = job.owner.root, job.workdir.folder
    env = job.environment
    for name in job.owner.untracked():
        path = root / name
        if is_dotenv(path.name) and path.is_file() and not (folder / name).exists():
            text = path.read_bytes()[:_DOTENV_BYTES].decode("utf-8-sig", "replace")
            variables = [word for word in _VARIABLE.findall(text) if word not in env]
            complaints = "\n".join(filter(_UNSET.search, output.splitlines()))
            if any(_mentions(complaints, word) for word in (name, *variables)):
                return name
    return ""


def _missed(job: Job, output: str, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that are absent, and whose absence a check's output complains of."""
    folder = job.context.root if job.in_place else job.workdir.folder
    output = "\n".join(filter(_ABSENT.search, output.replace(f"{folder}/", "").splitlines()))
    names = (name for name in paths if name in output)
    return [name for name in names if _mentions(output, name) and not (folder / name).exists()]


def _mentions(text: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w./-])(\.\.?/)*{re.escape(path)}(?![\w-]|\.\w)", text))
