"""Who is in the class."""

import secrets
import unicodedata
from collections.abc import Iterator, Mapping

import attrs

from loopx_core import Budget, Kernel, NotFound, Operation, Refused, State, did_you_mean, structure

from ..roster import roster
from ..settings import NO_PRICES, has_prices
from ..shelf import Shelf, written_text
from ..spaces import LEARNER, is_learner, register

BUDGETS = ("max_turns", "max_tokens", "max_cost")


@attrs.frozen(kw_only=True)
class Learner:
    """`budgets` replace the settings of those names. An erased one has no name."""

    id: str
    name: str
    joined_at: float = 0
    removed: bool = False
    budgets: dict[str, str] = attrs.Factory(dict)

    @property
    def state(self) -> str:
        if self.removed:
            return "removed"
        return "joined" if self.joined_at or self.id == LEARNER else "invited"


OWNER = Learner(id=LEARNER, name="Owner")
LEARNERS = Shelf("learner", Learner)


def everyone(kernel: Kernel) -> list[Learner]:
    """The owner, and then by name all who were ever invited."""
    invited = LEARNERS.all(register(kernel).state())
    return [OWNER, *sorted(invited, key=lambda learner: _folded(learner.name))]


def get(kernel: Kernel, id: str) -> Learner:
    return OWNER if id == LEARNER else LEARNERS.get(register(kernel).state(), id)


def find(kernel: Kernel, name: str) -> Learner | None:
    """An invited learner, by name in any letter case."""
    wanted = _folded(name)
    return next((each for each in everyone(kernel)[1:] if _folded(each.name) == wanted != ""), None)


def named(kernel: Kernel, name: str) -> Learner:
    if found := find(kernel, name):
        return found
    hint = did_you_mean(name, (each.name for each in everyone(kernel)[1:]))
    raise NotFound(f"Nobody named {name!r:.60} was invited.{hint or ' See: loopx learn class'}")


def name_of(kernel: Kernel, author: str) -> str:
    """What to call a learner or an agent."""
    return (get(kernel, author).name if is_learner(author) else author.title()) or "Someone"


def add(kernel: Kernel, name: str) -> Learner:
    name = " ".join(written_text(name, "A name", 60).split())
    if not name.isprintable():
        raise Refused("A name cannot hold hidden characters. Type it again.")
    if _folded(name) in {*roster(kernel.root), "owner", "you", "someone"}:
        raise Refused(f"{name!r} would be mistaken for somebody else. Add a surname or an initial.")

    def change(state: State) -> Iterator[Operation]:
        if known := find(kernel, name):
            raise Refused(
                f"{known.name} has been invited before. For the same person, invite them again. "
                "For another, add a surname or an initial."
            )
        id = f"{LEARNER}-{secrets.token_hex(6)}"
        yield LEARNERS.put(Learner(id=id, name=name), id)

    return LEARNERS.change(register(kernel), change)


def update(kernel: Kernel, id: str, **changes: object) -> Learner:
    def change(state: State) -> Iterator[Operation]:
        yield LEARNERS.put(attrs.evolve(LEARNERS.get(state, id), **changes), id)  # type: ignore[arg-type]

    return LEARNERS.change(register(kernel), change)


def set_budgets(kernel: Kernel, learner: Learner, budgets: Mapping[str, str]) -> Learner:
    """An empty one goes back to the class's setting."""
    typed = {name: text.strip() for name, text in {**learner.budgets, **budgets}.items()}
    own = {name: budget(name, text) for name, text in typed.items() if text}
    if own.get("max_cost", Budget()).amount is not None and not has_prices(kernel.state()):
        raise Refused(NO_PRICES)
    return update(kernel, learner.id, budgets={name: str(each) for name, each in own.items()})


def budget(name: str, text: str) -> Budget:
    return structure(text, Budget, origin=name, typed_in=True)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
