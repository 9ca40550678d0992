"""`loopx plugins` and `loopx ingest`."""

from pathlib import Path

import click

from loopx_core.cli.output import Group, emit, json_option, open_kernel, table
from loopx_core.kernel.decision import ExitCode
from loopx_core.kernel.host import PluginInfo
from loopx_core.kernel.plugins import SWITCHED, PluginFault, PluginKind, family_of
from loopx_core.state.errors import NotFound, Refused, did_you_mean
from loopx_core.state.values import Scope

_KINDS = ("capability", "provider", "sandbox", "sink", "toolchain", "verifier")
_goal_option = click.option("--goal", metavar="GOAL", help="For this goal alone.")


@click.group(cls=Group)
def plugins() -> None:
    """List, switch, check and write plugins.

    \b
    Example:
      loopx plugins list
    """


def _installed(goal: str | None) -> list[PluginInfo]:
    kernel = open_kernel()
    return kernel.plugins.listing(kernel.state().layers(goal))


@plugins.command("list")
@_goal_option
@json_option
def list_(goal: str | None) -> None:
    """List what is installed, without importing any of it.

    \b
    Example:
      loopx plugins list
    """
    found = _installed(goal)
    rows = [
        (p.name, p.kind, "on" if p.enabled else "off", p.distribution, p.version) for p in found
    ]
    emit([plugin._asdict() for plugin in found], table(rows))


@plugins.command()
@click.argument("name", required=False)
@json_option
def check(name: str | None) -> None:
    """Import each plugin, or one, and say what is wrong with it.

    \b
    Example:
      loopx plugins check
    """
    kernel, results = open_kernel(), []
    installed = _installed(None)
    if name and name not in (names := {plugin.name for plugin in installed}):
        raise NotFound(f"No plugin named {name!r} is installed.{did_you_mean(name, names)}")
    for plugin in (each for each in installed if name in (None, each.name)):
        try:
            kernel.plugins.load(plugin.kind, plugin.name)
            results.append(plugin._asdict() | {"ok": True, "error": ""})
        except PluginFault as fault:
            results.append(plugin._asdict() | {"ok": False, "error": str(fault)})
    emit(
        results,
        table(("ok" if r["ok"] else "failing", r["name"], r["kind"], r["error"]) for r in results),
    )
    if not all(result["ok"] for result in results):
        raise click.exceptions.Exit(ExitCode.ERROR)


@plugins.command()
@click.argument("name")
@click.option(
    "--kind",
    type=click.Choice(_KINDS),
    default="capability",
    metavar="KIND",
    help=f"One of {', '.join(_KINDS)}. By default, the first.",
)
@json_option
def new(name: str, kind: str) -> None:
    """Write a working plugin, with tests, into the folder NAME.

    \b
    Example:
      loopx plugins new no_todos --kind capability
    """
    from loopx_core.cli.scaffold import install_command, write_plugin

    folder = write_plugin(name, PluginKind(kind))
    steps = [
        f"Wrote the {kind} {name}. Install it beside LoopX, and test it:",
        install_command(folder),
    ]
    emit({"name": name, "kind": kind, "path": str(folder)}, "\n  ".join(steps))


def _forget(plugin: str, goal: str | None, user: bool) -> None:
    """A plugin that was uninstalled has no switch to turn off, so what is stored for it goes."""
    from loopx_core.state.operations import Configure, EditGoal

    kernel = open_kernel()
    names = (name for layer in kernel.state().layers(goal) for name in layer)
    gone = dict.fromkeys(n for n in names if n == f"plugins.{plugin}" or family_of(n) == plugin)
    change = EditGoal(goal, settings=gone) if goal else Configure(gone)
    if not kernel.apply_transition(change, scope=Scope.USER if user else Scope.PROJECT).evidence:
        raise NotFound(f"{plugin} is not installed, and is set elsewhere. See where: loopx health")
    forgotten = {"name": plugin, "kind": "", "distribution": "", "version": "", "enabled": False}
    emit(forgotten, f"{plugin} is not installed, so its settings are removed.")


def _switch_command(verb: str, on: bool) -> None:
    text = f"Turn a plugin {'on' if on else 'off'} for this project."

    @plugins.command(verb, help=f"{text}\n\n\b\nExample:\n  loopx plugins {verb} NAME --user")
    @click.argument("name")
    @_goal_option
    @click.option("--user", is_flag=True, help="For all your projects.")
    @json_option
    def command(name: str, goal: str | None, user: bool) -> None:
        from loopx_core.kernel.sinks import follow_switches
        from loopx_core.state.operations import Configure, EditGoal

        kernel, family = open_kernel(), family_of(name)
        switch = {f"plugins.{family}": on}
        if goal and user:
            raise click.UsageError("Give --goal or --user, not both.")
        layers = kernel.state().layers(goal)
        if not on and any(family in kernel.plugins.unknown_in(layer) for layer in layers):
            _forget(family, goal, user)
            return
        change = EditGoal(goal, settings=switch) if goal else Configure(switch)
        kernel.apply_transition(change, scope=Scope.USER if user else Scope.PROJECT)
        follow_switches(kernel)
        where = f"goal {goal}" if goal else "all your projects" if user else "this project"
        members = [
            p._asdict()
            for p in _installed(goal)
            if p.kind in SWITCHED and family_of(p.name) == family
        ]
        emit(members[0], f"{family} is {verb}d for {where}.")


_switch_command("enable", True)
_switch_command("disable", False)


@click.command()
@click.argument("capability")
@click.argument("file", type=click.Path(path_type=Path))
@_goal_option
@json_option
def ingest(capability: str, file: Path, goal: str | None) -> None:
    """Hand a file to a capability. It is taken whole, or not at all.

    \b
    Example:
      loopx ingest reward_memory notes.json
    """
    from loopx_core.kernel.packets import Source

    kernel = open_kernel()
    result = kernel.ingest(
        capability, Source(file, str(file), goal and kernel.state().goal(goal).id)
    )
    if not result.is_valid:
        kernel.record_evidence(result.validation_errors)
        raise Refused(*result.validation_errors)
    evidence = kernel.apply_transition(result.transition).evidence
    changes = "1 change" if len(evidence) == 1 else f"{len(evidence):,} changes"
    emit(
        {"changes": len(evidence), "evidence": [each.id for each in evidence]},
        f"Ingested {file}: {changes}.",
    )
