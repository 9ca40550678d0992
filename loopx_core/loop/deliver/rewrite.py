"""Making a goal's commits anew: without some of them, or on another base."""

from collections.abc import Sequence

from attrs import define, field

from loopx_core.kernel.pending import is_done
from loopx_core.kernel.published import remember_tips
from loopx_core.kernel.transaction import Transaction
from loopx_core.loop.deliver.branch import publish
from loopx_core.loop.judge.examination import Check
from loopx_core.loop.judge.judge import Judge
from loopx_core.loop.work import standards
from loopx_core.loop.work.job import Job
from loopx_core.state.loop_operations import Placed, RewriteWork
from loopx_core.state.operations import AddTodo, Operation
from loopx_core.state.settings import Expectation
from loopx_core.state.values import Actor, Goal, Proof, Role, Todo
from loopx_core.system.faults import fault_point
from loopx_core.system.pieces import Conflict, Piece, replay


@define
class Rewrite:
    """A new line of commits for a goal, from `base`. Nothing is changed until it is recorded.

    `misfits` are the pieces that were left out because they no longer apply or pass.
    """

    job: Job
    goal: Goal
    base: str
    head: str = field()
    absorbed: tuple[str, ...] = field()
    onto: str = field()
    moved: list[Placed] = field(factory=list)
    taken_out: list[Piece] = field(factory=list)
    misfits: list[Piece] = field(factory=list)
    by_hand: bool = False

    @head.default
    def _at_base(self) -> str:
        return self.base

    @absorbed.default
    def _as_absorbed(self) -> tuple[str, ...]:
        return self.goal.absorbed

    @onto.default
    def _same_branch(self) -> str:
        return self.goal.onto

    @property
    def reopened(self) -> list[str]:
        """What becomes open again: a todo's id, or the subject of the owner's commit."""
        return [
            name
            for piece in self.misfits
            for name in piece.todos(self.goal.id) or [f'your commit "{piece.subject}"']
        ]

    def add(self, pieces: Sequence[Piece], *, without: str = "") -> None:
        """Replay pieces, apart from those of the todo `without` and of todos that are not done.

        Once one is left out, each later one is checked again.
        """
        state = self.job.kernel.state()
        for piece in pieces:
            if piece.todos(self.goal.id) == [without] or not is_done(state, self.goal, piece):
                self.taken_out.append(piece)
                continue
            try:
                self._place(piece, replay(self.job.vault, piece, self.head))
            except Conflict:
                self.misfits.append(piece)

    def _place(self, piece: Piece, commit: str) -> None:
        state = self.job.kernel.state()
        todos = list(filter(None, (state.find(Todo, id) for id in piece.todos(self.goal.id))))
        proof = None
        if (self.taken_out or self.misfits) and len(todos) == 1 and commit != self.head:
            proof = self._proof(todos[0], commit)
            if proof is None:
                self.misfits.append(piece)
                return
        self.moved += [Placed(todo.id, self.head, commit, proof) for todo in todos]
        self.by_hand = self.by_hand or not todos
        self.head = commit

    def _proof(self, todo: Todo, commit: str) -> Proof | None:
        job, state = self.job, self.job.kernel.state()
        if state.settings(todo.goal, todo.id).expect is Expectation.FAIL:
            return todo.proof
        checks = [Check(todo.check)]
        if (guard := state.settings(todo.goal).check) != todo.check:
            checks.append(Check(guard, required=False))
        accepted = standards.accepted(state, self.goal)
        judgement = Judge(job, self.head, commit, checks, accepted=accepted).verdict(final=False)
        return Proof.CLAIMED if judgement.proof and judgement.objections else judgement.proof

    def record(
        self, first: Sequence[Operation] = (), *, unchecked: bool = False, seen: str = ""
    ) -> None:
        """Make it the goal's work, in one transaction with the owner's changes `first`.

        `seen` is the tip of the goal's branch, if this takes in what the owner did there.
        """
        job, goal = self.job, self.goal
        job.vault.share(self.head)

        def change(transaction: Transaction) -> None:
            if first:
                transaction.request(first, Actor(Role.OWNER))
            out = [each for piece in self.taken_out for each in self._placed(transaction, piece)]
            reopened = [each for piece in self.misfits for each in self._placed(transaction, piece)]
            rewrite = RewriteWork(
                id=goal.id,
                expected=goal.head,
                base=self.base,
                head=self.head,
                onto=self.onto,
                absorbed=self.absorbed,
                by_hand=self.by_hand,
                moved=tuple(self.moved),
                taken_out=tuple(out),
                reopened=tuple(reopened),
                missing=tuple(each.todo for each in (*out, *reopened)),
                unchecked=unchecked,
            )
            transaction.apply([rewrite])

        fault_point("rewrite.prepared")
        job.kernel.transact(change)
        if seen:
            remember_tips(job.vault.path, goal, seen)
        fault_point("rewrite.recorded")
        publish(job.context, goal.id)

    def _placed(self, transaction: Transaction, piece: Piece) -> list[Placed]:
        """A commit goes back to its todo. One of the owner's own becomes a todo."""
        state = transaction.state
        todos = [id for id in piece.todos(self.goal.id) if state.find(Todo, id)]
        if not todos:
            todos = [state.new_id(Todo)]
            detail = "The owner made this commit, and it now conflicts. Keep what it meant."
            transaction.apply(
                [AddTodo(self.goal.id, piece.subject or "A commit", id=todos[0], detail=detail)]
            )
        return [Placed(id, piece.parent, piece.commit) for id in todos]
