"""How todos are counted. Every command, page and report says it through this."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from loopx_core.state.values import Proof, TodoStatus
from loopx_core.store.rows import REVIEW

_OVER = (TodoStatus.DONE, TodoStatus.CANCELLED, TodoStatus.DEFERRED)


class Tally(NamedTuple):
    """How many todos have each status, and how many of the done ones each proof.

    A review is no work of its own. It is in `status` and `unfinished`, because it has to run,
    and in `reviews`. The other figures leave it out.
    """

    status: Mapping[TodoStatus, int]
    proof: Mapping[Proof, int]
    reviews: Mapping[TodoStatus, int]

    @property
    def done(self) -> int:
        return self._work(TodoStatus.DONE)

    @property
    def cancelled(self) -> int:
        return self._work(TodoStatus.CANCELLED)

    @property
    def deferred(self) -> int:
        return self._work(TodoStatus.DEFERRED)

    @property
    def unfinished(self) -> int:
        """Those that stand between the goal and its finish."""
        return sum(n for status, n in self.status.items() if status not in _OVER)

    @property
    def total(self) -> int:
        """All that were asked for, so also those that were given up or put off."""
        return sum(self.status.values()) - sum(self.reviews.values())

    def _work(self, status: TodoStatus) -> int:
        return self.status[status] - self.reviews[status]

    def __str__(self) -> str:
        """Such as "3 of 5 todos done, 2 cancelled"."""
        parts = [f"{self.done:,} of {self.total:,} todos done"]
        if self.cancelled:
            parts.append(f"{self.cancelled:,} cancelled")
        if self.deferred:
            parts.append(f"{self.deferred:,} deferred")
        return ", ".join(parts)


def tally_of(groups: Iterable[tuple[str, str, int]]) -> Tally:
    """From a store's counts of todos."""
    sizes: dict[str, int] = {}
    for _, state, n in groups:
        sizes[state] = sizes.get(state, 0) + n
    statuses, proofs, reviews = Counter[TodoStatus](), Counter[Proof](), Counter[TodoStatus]()
    for state, n in sizes.items():
        status, _, detail = state.partition("/")
        statuses[TodoStatus(status)] += n
        if detail == REVIEW:
            reviews[TodoStatus(status)] += n
        elif detail:
            proofs[Proof(detail)] += n
    return Tally(statuses, proofs, reviews)
