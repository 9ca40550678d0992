"""Who is on the team, what each has spent, and who can take work now."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from attrs import evolve, field, frozen

from loopx_core import (
    JSON,
    Operation,
    Settings,
    Spend,
    State,
    did_you_mean,
    shortfall,
    structure,
)
from loopx_team.records import Shelf, ordinal
from loopx_team.settings import ANYONE, MANAGER

BUDGETS = ("max_turns", "max_tokens", "max_cost", "max_time")


@frozen(kw_only=True)
class Member:
    """A named agent. `settings` go on its todos, and `budget` covers all its turns."""

    name: str
    role: str = ""
    instructions: str = ""
    settings: Mapping[str, JSON] = field(factory=dict)
    budget: Mapping[str, str] = field(factory=dict)
    removed: bool = False

    @property
    def provider(self) -> str:
        """Empty when the member works with its goal's provider."""
        return str(self.settings.get("provider", ""))

    @property
    def providers(self) -> list[str]:
        return [name for part in self.provider.split(",") if (name := part.strip())]

    def answers_to(self, role: str) -> bool:
        """Everyone but a manager counts as `any`."""
        return self.role != MANAGER if role == ANYONE else bool(role) and self.role == role


@frozen(kw_only=True)
class Charge:
    """A member's `number`th turn. `total` includes it, so that no sum reads the history."""

    number: int
    at: float
    spend: Spend
    total: Spend


class Unavailable(NamedTuple):
    """Why nobody can take some work. A rolling budget has room again at `until`."""

    reason: str
    until: float | None = None


MEMBERS = Shelf("member/", Member)
CHARGES = Shelf("spend/", Charge)


def handle(text: str) -> str:
    """A name or a role as it is stored, from the ways in which people type one."""
    return text.strip().removeprefix("@").lower()


def roster(state: State) -> list[Member]:
    return [member for member in MEMBERS.values(state) if not member.removed]


def charges(name: str) -> Shelf[Charge]:
    return Shelf(f"{CHARGES.prefix}{name}/", Charge)


def last_charge(state: State, name: str) -> Charge | None:
    return next(iter(charges(name).last(state, 1)), None)


def spent(state: State, name: str, goal: str | None = None) -> Spend:
    if goal is None:
        return last.total if (last := last_charge(state, name)) else Spend()
    return sum((entry.spend for entry in charges(name).values(state, goal=goal)), Spend())


def charge(state: State, name: str, spend: Spend, at: float, goal: str | None) -> Operation:
    last = last_charge(state, name)
    number, total = (last.number + 1, last.total + spend) if last else (1, spend)
    entry = Charge(number=number, at=at, spend=spend, total=total)
    return charges(name).put(ordinal(number), entry, summary=f"{name} spent {spend}", goal=goal)


def out_of_budget(state: State, member: Member, running: int = 0) -> Unavailable | None:
    """`running` counts the member's turns that have started and are not charged yet."""
    if not member.budget:
        return None

    def since(start: float) -> Iterator[tuple[float, Spend]]:
        yield state.now, Spend(turns=running)
        shelf, before = charges(member.name), None
        while page := shelf.last(state, 100, before=before):
            yield from ((entry.at, entry.spend) for entry in page if entry.at > start)
            if page[-1].at <= start:
                return
            before = ordinal(page[-1].number)

    limits = structure({"max_turns": "none", **member.budget}, Settings, typed_in=True)
    total = spent(state, member.name)
    short = shortfall(limits, evolve(total, turns=total.turns + running), since, state.now)
    if short is None:
        return None
    flag = short.setting.replace("_", "-")
    return Unavailable(
        f"{member.name} has spent the budget {short.setting} = {member.budget[short.setting]}. "
        f"The owner can raise it: loopx team set {member.name} --{flag} AMOUNT",
        short.until,
    )


def named(state: State, who: str) -> list[Member] | Unavailable:
    """The member of that name, or else the members with that role."""
    who, everyone = handle(who), MEMBERS.values(state)
    present = [member for member in everyone if not member.removed]
    by_name = [member for member in present if member.name == who]
    if found := by_name or [member for member in present if member.answers_to(who)]:
        return found
    if any(member.name == who for member in everyone):
        return Unavailable(f"{who} was removed from the team.")
    if not present or who == ANYONE:
        return Unavailable("The team has no member who takes work.")
    known = [word for member in present for word in (member.name, member.role) if word]
    return Unavailable(f"No member or role is named {who!r:.60}.{did_you_mean(who, known)}")


def choose(
    state: State,
    who: str,
    *,
    barred: Collection[str] = (),
    why_barred: str = "",
    running: Mapping[str, int] | None = None,
    prefer: Callable[[Member], Any] = lambda _member: 0,
) -> Member | Unavailable:
    """The best of `who` with budget left: lowest `prefer`, then least busy, then least used.

    One who would have to wait for a usage limit to end comes last.
    """
    found, busy = named(state, who), running or {}
    if isinstance(found, Unavailable):
        return found
    if not (allowed := [member for member in found if member.name not in barred]):
        return Unavailable(why_barred.format(names=" and ".join(m.name for m in found)))
    allowed.sort(key=lambda m: (prefer(m), busy.get(m.name, 0), spent(state, m.name).turns))
    allowed.sort(key=lambda member: _is_limited(state, member))
    obstacles = []
    for member in allowed:
        if (obstacle := out_of_budget(state, member, busy.get(member.name, 0))) is None:
            return member
        obstacles.append(obstacle)
    return min(obstacles, key=lambda obstacle: obstacle.until or float("inf"))


def _is_limited(state: State, member: Member) -> bool:
    providers = member.providers or state.settings(state.goal_id).providers
    return bool(providers) and all(map(state.limited_until, providers))
