"""All that the owner sees of a learner: figures and the names of topics, and nothing they wrote."""

import attrs

from loopx_core import Kernel, Spend

from ..rooms import quota
from ..spaces import space
from ..study import cards, mastery
from ..study.exercises import EXERCISES
from . import learners
from .learners import Learner


@attrs.frozen(kw_only=True)
class Progress:
    id: str
    name: str
    state: str
    mastery: dict[str, float]
    exercises_tried: int
    exercises_solved: int
    cards_due: int
    spent: Spend
    budgets: dict[str, str]


def of_class(kernel: Kernel) -> list[Progress]:
    return [of(kernel, learner) for learner in learners.everyone(kernel) if learner.name]


def of(kernel: Kernel, learner: Learner) -> Progress:
    state = space(kernel, learner.id).state()
    exercises = EXERCISES.all(state)
    return Progress(
        id=learner.id,
        name=learner.name,
        state=learner.state,
        mastery={topic.name: topic.mastery for topic in mastery.topics(state)},
        exercises_tried=sum(each.closed or bool(each.misses) for each in exercises),
        exercises_solved=sum(each.solved for each in exercises),
        cards_due=sum(card.due_at <= state.now for card in cards.CARDS.all(state)),
        spent=quota.spent(state),
        budgets=learner.budgets,
    )
