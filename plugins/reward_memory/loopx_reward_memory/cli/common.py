"""What the commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs
import click

from loopx_core import (
    Kernel,
    NotFound,
    Scope,
    State,
    did_you_mean,
    headline,
    open_kernel,
)

from ..capability import NAME
from ..memory import (
    Corpus,
    Memory,
    corpora,
    masked,
    named,
)
from ..outcomes import reward_of

F = TypeVar("F", bound=Callable[..., Any])


def choice(values: Sequence[str]) -> click.Choice[str]:
    return click.Choice([str(value) for value in values], case_sensitive=False)


def scope_options(command: F) -> F:
    scope = click.option(
        "--scope", type=choice(list(Scope)), help="Whose it is. By default, the project's."
    )
    return scope(
        click.option("--goal", metavar="GOAL", help="Keep it for this goal alone.")(command)
    )


corpus_option = click.option("--corpus", help="The corpus, if several have a document of this id.")


def own_kernel() -> Kernel:
    return open_kernel().for_capability(NAME)


def goal_of(kernel: Kernel, scope: str | None, goal: str | None) -> str | None:
    return kernel.state().goal(goal).id if goal or scope == Scope.GOAL else None


def id_of(state: State, typed: str, corpus: str | None) -> str:
    """A file may be named by any path that `ingest` would take for it."""
    path = Path(typed)
    absolute = str(path.parent.resolve() / path.name)
    spellings = (typed, absolute.removeprefix(f"{state.root}/"), absolute)
    return next((id for id in spellings if named(state, id, corpus)), typed)


def corpora_named(state: State, id: str | None) -> list[Corpus]:
    if (found := corpora(state, id)) or id is None:
        return found
    near = did_you_mean(id, (corpus.id for corpus in corpora(state)))
    raise NotFound(f"There is no corpus {id!r:.120}.{near}")


def row_of(state: State, stored: Memory) -> dict[str, Any]:
    earned = reward_of(state, stored.key)
    fields = attrs.asdict(
        masked(stored), filter=attrs.filters.exclude("after", "from_file", "learned", "narrowed")
    )
    return fields | attrs.asdict(earned) | {"weight": earned.weight}


def glance(text: str, width: int = 80) -> str:
    return headline(" ".join(text[:1000].split()), width)
