"""Whether each member could take a turn, and each setting names somebody."""

from collections.abc import Iterator

from attrs import evolve

from loopx_core import GoalState, Health, HealthPacket, State, agent_health
from loopx_team.members import Member, Unavailable, named, out_of_budget, roster

_ROLES = ("team.assignee", "team.review", "team.manager")


def team_health(state: State) -> HealthPacket:
    members = roster(state)
    spent = [short.reason for member in members if (short := out_of_budget(state, member))]
    count = f"{len(members)} {'member' if len(members) == 1 else 'members'}"
    figures = {"members": len(members), "out_of_budget": len(spent)}
    faults = [*_members_faults(state, members), *_unknown_names(state)]
    if spent:
        faults.append(
            HealthPacket(Health.WARNING, f"{count}, {len(spent)} out of budget", spent[0])
        )
    if not faults:
        return HealthPacket(Health.OK, count, figures=figures)
    return HealthPacket(
        max((fault.status for fault in faults), key=list(Health).index),
        "\n".join(fault.summary for fault in faults),
        "\n".join(fault.advice for fault in faults),
        figures,
    )


def _members_faults(state: State, members: list[Member]) -> Iterator[HealthPacket]:
    for member in members:
        if member.settings and (fault := agent_health(state, member.settings)):
            flag = "--command CMD" if member.provider == "command" else "--provider NAME"
            mend = f"Or give it another agent: loopx team set {member.name} {flag}"
            advice = f"{fault.advice or 'Install what it needs.'}\n{mend}"
            yield evolve(fault, summary=f"{member.name}: {fault.summary}", advice=advice)


def _unknown_names(state: State) -> Iterator[HealthPacket]:
    places = [("the project's settings", layer, "Correct it there.") for layer in state.layers()]
    places += [
        (f"goal {goal.id}", goal.settings, f"Correct it: loopx goal set {goal.id} --set {{}}=WHO")
        for goal in state.goals(GoalState.ACTIVE)
    ]
    found: dict[str, object] = {}
    for where, layer, mend in places:
        for setting in filter(layer.get, _ROLES):
            if (who := str(layer[setting])) not in found:
                found[who] = named(state, who)
            if isinstance(nobody := found[who], Unavailable):
                summary = f"{setting}, in {where}: {nobody.reason}"
                yield HealthPacket(Health.FAILING, summary, mend.format(setting))
