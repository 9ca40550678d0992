"""Before the first turn is paid for: fix the base, and see that the check can be trusted."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from loopx_core.kernel.plugins import PluginKind
from loopx_core.loop.branch import publish
from loopx_core.loop.called import scripts
from loopx_core.loop.checks import Checker, how_it_failed
from loopx_core.loop.command import CANNOT_START
from loopx_core.loop.dependencies import untracked
from loopx_core.loop.job import Job
from loopx_core.state.errors import LoopXError
from loopx_core.state.loop_operations import MarkMerged, StartGoal
from loopx_core.state.operations import Operation
from loopx_core.state.rules.objective import objective_todo
from loopx_core.state.values import CheckRun, Goal, GoalState, Todo, TodoStatus
from loopx_core.system.git import commit_at, git

_OVERRULE = "or overrule this with --no-preflight."
# How runners say that they never came to the tests.
_NEVER_STARTED = re.compile(
    r"""(?mx) ^(
        \S*python[\d.]*:\ No\ module\ named\ .*\Z
      | ERROR:\ file\ or\ directory\ not\ found:\ .*
      | (pytest|__main__\.py|\S+\ -m\ pytest):\ error:\ unrecognized\ arguments:\ .*
      | npm\ (error|ERR!)\ (Missing\ script:|enoent\ Could\ not\ read\ package\.json).*
      | g?make:\ \*\*\*\ (No\ rule\ to\ make\ target\ .[^']*'\.|No\ targets\ specified).*
      | g?make:\ \*\*\*\ .*Error\ 127
      | error:\ (no\ such\ command:|Failed\ to\ spawn:)\ .*
      | Command\ not\ found:\ \S+\Z
      | \W*ERR_PNPM_(NO_SCRIPT|NO_IMPORTER_MANIFEST_FOUND|\w+\W+Command\ "\S+"\ not\ found).*
      | pattern\ \S+\ directory\ prefix\ \S+\ does\ not\ contain\ main\ module.*
      | go:\ (go\.mod\ file\ not\ found|cannot\ find\ main\ module).*
    )$"""
)
_ABSENT = re.compile(
    r"(?i)no such file|not a directory|not (found|exist)|can(no|')t (cd|find|open)|ENOENT"
    r"|failed to change working directory"
)
# Prints each place, other than the current folder, that Python would import the project from.
_IMPORT_PATHS = """\
import sys
print(*sys.path, sep="\\n")
for name, module in list(sys.modules.items()):
    if "editable" in name:
        print(*getattr(module, "MAPPING", {}).values(), sep="\\n")
"""


def begin(job: Job) -> CheckRun | None:
    """Make a goal ready for turns. Returns what its check says of the code as it is."""
    kernel, settings = job.kernel, job.settings
    layers = kernel.state().layers(job.goal)
    for name in kernel._site.plugins.enabled(PluginKind.CAPABILITY, layers):
        kernel.plugins.load(PluginKind.CAPABILITY, name)
    _fix_base(job)
    goal = kernel.state().goal(job.goal)
    if job.in_place and goal.unmerged:
        raise LoopXError(
            f"Your folder lacks work that has landed. First: loopx goal merge {goal.id}"
        )
    if not job.in_place:
        job.checkout(goal.head)
        _point_out_uncommitted(job)
    job.place(in_checkout=job.in_place)  # Refuses now if a sandbox is wanted and cannot be had.
    publish(job.context, goal.id)
    _point_out_budget(job, goal)
    if not (settings.check and settings.preflight):
        return None
    if not job.in_place:
        _refuse_wrong_folder(job)
    return None if goal.round_spent.turns else _try_check(job, goal)


def _fix_base(job: Job) -> None:
    """A goal starts from wherever the owner is now, as long as that loses none of its work."""
    state = job.kernel.state()
    goal = state.goal(job.goal)
    again = goal.state is GoalState.DONE
    claimed = state.tally(goal.id).status[TodoStatus.CLAIMED]
    in_use = goal.base and not again and (claimed or state.turns(goal.id, limit=1))
    if in_use and (job.in_place or not _can_follow_owner(job, goal, idle=not claimed)):
        return
    base = starting_point(job, with_uncommitted=job.in_place)
    job.vault.share(base)
    start = StartGoal(goal.id, base, base, base if job.in_place else "", again)

    def operations(now: Goal) -> list[Operation]:
        if again:
            return [start, objective_todo(now)] * (now.state is GoalState.DONE)
        merged = [MarkMerged(goal.id, goal.head)] * goal.unmerged
        return [*merged, start] if now.base != base and now.head == goal.head else []

    job.kernel._transact(lambda p: p.apply(operations(p.draft.goal(goal.id))))


def _can_follow_owner(job: Job, goal: Goal, *, idle: bool) -> bool:
    """Whether the owner has newer commits, on top of all that has landed. Points out others."""
    ours = commit_at(job.context.root) if job.context.has_git else ""
    if not ours or job.vault.contains(job.vault.need(goal.head), job.vault.need(ours)):
        return False
    # To look at the work, on its own branch or on none, is not to merge it.
    looking = git("branch", "--show-current", cwd=job.context.root) in ("", goal.branch)
    if idle and job.vault.contains(ours, goal.head) and not (looking and goal.unmerged):
        return True
    text = "The agent does not see the commits that you made since this goal began."
    job.context.notice(goal.id, f"{text} It will, after: loopx goal merge {goal.id}")
    return False


def starting_point(job: Job, *, with_uncommitted: bool) -> str:
    root, vault = job.context.root, job.vault
    head = commit_at(root) if job.context.has_git else ""
    if with_uncommitted:
        tree = job.snapshot_checkout(head)
        return (
            head
            if head and tree == vault.tree(head)
            else vault.commit(tree, "Uncommitted files", head)
        )
    if not job.context.has_git:
        raise LoopXError(
            f"{root} is not a git repository.\n"
            "Run `git init` and commit, or use: loopx run --in-place"
        )
    if not head:
        raise LoopXError(
            "The repository has no commit yet.\nCommit your files, or use: loopx run --in-place"
        )
    return vault.need(head)


def _point_out_uncommitted(job: Job) -> None:
    if not job.context.has_git:
        return
    listing = git(
        "--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", cwd=job.context.root
    )
    ours = ("loopx.toml", ".venv/", "node_modules/", *job.settings.copy)
    names = [name for entry in listing.split("\0") if (name := entry[3:]) and name not in ours]
    if names := [name for name in names if "__pycache__" not in name]:
        more = f" and {len(names) - 3} more" * (len(names) > 3)
        text = f"The agent does not see your uncommitted changes: {', '.join(names[:3])}{more}."
        job.context.notice(job.goal, f"{text} They stay as they are.")


def _point_out_budget(job: Job, goal: Goal) -> None:
    budget, todos = job.settings.max_turns, job.kernel.state().tally(goal.id).unfinished
    left = 0 if budget.window else int(budget.amount or 0) - goal.round_spent.turns
    if todos > left > 0:
        text = f"{todos} todos cannot fit in the {left} turns that are left."
        job.context.notice(goal.id, f"{text} Raise it: loopx goal set {goal.id} --max-turns N")


def _refuse_wrong_folder(job: Job) -> None:
    root, check, place = job.context.root, job.settings.check, job.place()
    if re.search(re.escape(str(root)) + r"(?![\w.-])", check):
        raise LoopXError(
            f"The check names {root}, so it would test your checkout and not the agent's work.\n"
            f"Use relative paths, {_OVERRULE}"
        )
    if not any((root / name).exists() for name in ("pyproject.toml", "setup.py", "setup.cfg")):
        return
    path = place.env.get("PATH")
    python = (
        _named_python(check)
        or shutil.which("python", path=path)
        or shutil.which("python3", path=path)
    )
    probe = place.shell(shlex.join([python or "python3", "-c", _IMPORT_PATHS]), 60, lambda _: None)
    for line in probe.tail.splitlines():
        installed = (
            "site-packages" in line or "/lib/python" in line or line.startswith(str(place.folder))
        )
        if f"{line}/".startswith(f"{root}/") and not installed:
            raise LoopXError(
                f"Python imports {line} from your checkout (an editable install), so the check "
                "would not test the agent's work.\n"
                f"Install the project in its own .venv, set `setup`, use --in-place, {_OVERRULE}"
            )


def _named_python(check: str) -> str:
    """The Python that a check names by its path, itself or through a program of its environment."""
    for word in re.findall(r"[^\s;&|()'\"]*/[^\s;&|()'\"]+", check):
        program = Path(os.path.expandvars(os.path.expanduser(word)))  # noqa: PTH111
        if re.fullmatch(r"python[\d.]*", program.name):
            return str(program)
        if program.parent.name == "bin" and program.with_name("python").exists():
            return str(program.with_name("python"))
    return ""


def _try_check(job: Job, goal: Goal) -> CheckRun:
    check = job.settings.check
    run = Checker(job, goal.checkout if job.in_place else "").run(check, goal.head, "the old code")
    if not run.passed:
        _refuse_false_start(job, run)
    elif not job.kernel.state().count(Todo, goal.id):
        job.context.notice(
            goal.id, "The check passes already, so only new tests can prove this work."
        )
    return run


def _refuse_false_start(job: Job, run: CheckRun) -> None:
    """A red that no work on the code could turn green would use up turns for nothing."""
    tail = re.sub(r"\x1b\[[\d;]*m", "", run.tail).strip()
    missed = [] if job.in_place else _missed(job, tail, untracked(job.context.root))
    if named := [name for name in missed if _mentions(run.command, name)]:
        raise LoopXError(
            f"The check needs {named[0]}, which is not in git and so not in the workdir.\n"
            f"Make it in the check or in `setup`, commit or `copy` it, {_OVERRULE}"
        )
    cause = ""
    if absent := _missed(job, tail, scripts(run.command)):
        cause = f"there is no {absent[0]} in the project's top folder, where checks run."
    elif said := _NEVER_STARTED.search(tail):
        cause = said[0].strip()
    elif run.exit_code in CANNOT_START:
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
