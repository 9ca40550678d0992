"""What one run of an agent's program has said and spent, as it becomes known."""

from loopx_coding_agents.failures import Failure
from loopx_coding_agents.fields import Fields
from loopx_core import FailureKind, Outcome, Receipt, Session, TurnRequest, Usage, headline

SUMMARY_LENGTH = 4000


class Meter:
    """One run's share of a figure, which a program may give for the run or for its session.

    `before` is the session's total that earlier turns were charged. Going by totals also
    charges, once, what a killed turn spent after its last checkpoint.
    """

    def __init__(self, before: float | None = None) -> None:
        self._before = before or 0
        self._own: float | None = None
        self._total: float | None = None

    def add(self, amount: float | None) -> None:
        if amount is not None:
            self._own = (self._own or 0) + amount

    def correct(self, amount: float) -> None:
        self._own = amount

    def reach(self, total: float | None) -> None:
        if total is not None:
            self._total = max(self._total or 0, total)

    @property
    def share(self) -> float | None:
        if self._total is None or self._total < self._before:  # The program lost count.
            return self._own
        return max(self._own or 0, self._total - self._before)

    @property
    def total(self) -> float:
        return self._before + (self._own or 0) if self._total is None else self._total


class Account:
    """Becomes the receipt. Its figures are lower bounds until they are marked `exact`.

    `unpriced` says that a model's price is unknown. `refused` names the agent's last tool call,
    if that was not permitted.
    """

    def __init__(self, request: TurnRequest, session: Session | None) -> None:
        self.request = request
        self.session = session.id if session else ""
        charged = Fields(session and session.data)
        self.tokens, self.cost = Meter(charged["tokens"].amount), Meter(charged["cost"].amount)
        self.exact = self.unpriced = self.worked = False
        self.summary = self.refused = ""
        self.outcome: Outcome | None = None
        self.failure: Failure | None = None
        self._kept: tuple[Usage, Session | None] = (Usage(), None)

    def join(self, session: str) -> None:
        """Note the session that the program is in, which may not be the one that was asked for."""
        if session and session != self.session:
            self.begin(session)

    def begin(self, session: str) -> None:
        self.session, self.tokens, self.cost = session, Meter(), Meter()

    def say(self, text: str) -> None:
        if text := text.strip():
            self.summary = text[:SUMMARY_LENGTH]
            self.act(text)

    def act(self, text: str) -> None:
        self.worked = True
        self.request.activity(headline(text, 200))

    def checkpoint(self) -> None:
        """Keep the session and the spend, if they changed, in case LoopX is killed."""
        if (now := (self._usage(exact=False), self._session())) != self._kept:
            self._kept = now
            self.request.checkpoint(Receipt(usage=now[0], session=now[1]))

    def cut_short(self) -> None:
        self.exact = False  # A request may have been under way.
        if self.request.stop.is_set():
            self.failure = Failure(FailureKind.INTERRUPTED, "The turn was interrupted.")
        else:
            self.failure = Failure(FailureKind.TIMEOUT, "The turn ran out of time.")

    def receipt(self) -> Receipt:
        failure = self.failure
        # An agent that went on after a refusal, or left a result, was not stopped by it.
        if not failure and self.refused and not self.request.result_file.exists():
            detail = f"The agent stopped when it was refused: {headline(self.refused, 200)}"
            failure = Failure(FailureKind.PERMISSION_DENIED, detail)
        return Receipt(
            outcome=self.outcome,
            summary=self.summary,
            usage=self._usage(exact=self.exact),
            session=self._session(),
            failure=failure.kind if failure else None,
            detail=failure.detail[:1000] if failure else "",
            reset_at=failure.reset_at if failure else None,
        )

    def _usage(self, *, exact: bool) -> Usage:
        tokens, cost = self.tokens.share, self.cost.share
        if not cost and not (exact and tokens == 0):  # A program that knows no price says 0.
            cost = None
        return Usage(
            tokens=None if tokens is None else int(tokens),
            cost_usd=cost and round(cost, 9),
            tokens_exact=exact,
            cost_exact=exact and not self.unpriced,
        )

    def _session(self) -> Session | None:
        if not self.session:
            return None
        folder = str(self.request.workdir)
        data = {"folder": folder, "tokens": self.tokens.total, "cost": self.cost.total}
        return Session(self.session, data)


def resumable(request: TurnRequest) -> Session | None:
    """The todo's session, unless it is full of paths into what is now another job's workdir."""
    session = request.session
    here = session and Fields(session.data)["folder"].text == str(request.workdir)
    return session if here else None
