"""The Host Bridge: the one way from a cell to LoopX. It trusts nothing that a cell sends."""

import json
from collections.abc import Mapping

import attrs

from loopx_core import (
    JSON,
    Attachment,
    Gate,
    GateState,
    LoopXError,
    OpenGate,
    StoreFault,
    did_you_mean,
    parse_json,
    redact,
    structure,
    unstructure,
)

from . import prompt
from .actions import Action, Call
from .history import Act, ActStatus, Entry
from .journal import Journal
from .messages import note

MAX_CALLS = 200
"""On `loop`, in one cell. Each is a durable write."""

_MAX_PACKET_CHARS = 1024 * 1024
_RESULT_CHARS = 4000


@attrs.frozen
class _Packet:
    action: str
    args: list[JSON]
    kwargs: dict[str, JSON]


class Bridge:
    """Performs the allowed actions for one run. `call` is what each gets, but for its key."""

    def __init__(
        self, actions: Mapping[str, Action], journal: Journal, run: str, call: Call
    ) -> None:
        self._actions, self._journal, self._run, self._call = actions, journal, run, call
        self._cell = self._calls = 0
        self.gate = ""
        """The gate that this run has ended at, if any."""

    def answer(self, packet: str) -> str:
        """Take one call from the running cell, and return what the SDK is to do."""
        if not self.gate:
            try:
                act = self._take(packet)
            except LoopXError as refusal:
                return json.dumps({"error": redact(str(refusal))})
            self._journal.append(Entry(self._run, acts=(act,)))
            if act.status is not ActStatus.WAITING:
                return json.dumps(
                    {"value" if act.status is ActStatus.DONE else "error": act.result}
                )
            self.gate = act.gate
        ended = f"[This call waits for the owner at gate {self.gate}. The cell and the run end.]"
        return json.dumps({"end": ended})

    def _take(self, text: str) -> Act:
        key = self._next_key()
        if len(text) > _MAX_PACKET_CHARS:
            raise LoopXError("The call is over the limit of 1 MiB.")
        packet = structure(_finite(parse_json(text, "the call")), _Packet)
        action = self._allowed(packet.action)
        arguments = action.signature.bind(packet.args, packet.kwargs)
        act = Act(key, action.name, arguments, ActStatus.WAITING)
        return self._hold(action, act) if action.needs_approval else self._perform(act)

    def _next_key(self) -> str:
        cell = self._journal.history.cells + 1
        self._cell, self._calls = cell, self._calls + 1 if cell == self._cell else 1
        if self._calls > MAX_CALLS:
            raise LoopXError(f"A cell may call `loop` at most {MAX_CALLS} times.")
        return f"{self._journal.session}/{self._run}/{cell}/{self._calls}"

    def _allowed(self, name: str) -> Action:
        if name not in self._actions:
            hint = did_you_mean(name, self._actions) or " Print `loop` to see yours."
            raise LoopXError(f"loop.{name:.80} is not among your actions.{hint}")
        return self._actions[name]

    def _perform(self, act: Act) -> Act:
        try:
            action = self._allowed(act.action)
            arguments = action.signature.convert(act.arguments)
            result = action.function(attrs.evolve(self._call, key=act.key), **arguments)
            value = json.loads(json.dumps(unstructure(result), allow_nan=False))
        except StoreFault:  # No answer to the call: an approval must outlast it.
            raise
        except LoopXError as refusal:
            return _refused(act, str(refusal))
        except Exception as fault:  # A plugin's fault must not cost the turn.
            return _refused(act, f"loop.{act.action} failed: {type(fault).__name__}: {fault}")
        return attrs.evolve(act, status=ActStatus.DONE, result=value, ends_run=action.ends_run)

    def _hold(self, action: Action, act: Act) -> Act:
        """Open a gate, unless the very same call already waits at one."""
        arguments = action.signature.convert(act.arguments)
        for earlier in self._journal.history.waiting:
            if (earlier.action, earlier.arguments) == (act.action, act.arguments):
                return earlier
        call = self._call
        gate = action.gate(**arguments) if action.gate else _approval(call.agent, act)
        opening = attrs.evolve(gate, goal=call.goal, todo=call.todo)
        applied = call.kernel.apply_transition(opening, key=f"{act.key}/gate")
        return attrs.evolve(act, gate=applied.ids("gate.opened")[0])

    def settle(self) -> None:
        """Perform or drop the calls whose gates were answered, and tell the model."""
        for act in self._journal.history.waiting:
            gate = self._call.kernel.state().gate(act.gate)
            if gate.state is GateState.OPEN:
                if act in self._journal.history.acts:  # This very run waits for it.
                    self.gate = gate.id
                continue
            approved = gate.state is GateState.APPROVED
            act = self._perform(act) if approved else _refused(act, "It was not approved.")
            self._journal.append(Entry(self._run, (note(_outcome(gate, act)),), (act,)))


def _finite(data: JSON) -> JSON:
    """Python reads NaN and Infinity as JSON, but the store takes neither."""
    try:
        json.dumps(data, allow_nan=False)
    except ValueError:
        raise LoopXError("A call takes only finite numbers.") from None
    return data


def _refused(act: Act, cause: str) -> Act:
    return attrs.evolve(act, status=ActStatus.REFUSED, result=redact(cause))


def _approval(agent: str, act: Act) -> OpenGate:
    whole = json.dumps(act.arguments, indent=2, ensure_ascii=False)
    return OpenGate(
        f"May {agent} call {prompt.spelled(act.action, act.arguments, 120)}?",
        kind="approval",
        attachments=(Attachment("arguments", whole),),
        on_approve="The call is made once, with these arguments, and the agent goes on.",
        on_reject="The call is not made. The agent goes on, and is told why.",
    )


def _outcome(gate: Gate, act: Act) -> str:
    verdict = "withdrawn" if gate.withdrawn else gate.state
    lines = [f"Gate {gate.id}, for {prompt.spelled(act.action, act.arguments)}, was {verdict}."]
    if gate.answer:
        lines.append(f"The owner says: {gate.answer}")
    if act.status is ActStatus.DONE:
        lines.append(f"The call was made, and returned {prompt.shown(act.result, _RESULT_CHARS)}.")
    else:
        lines.append(f"The call was not made: {act.result}")
    return "\n".join([*lines, "The rest of its cell did not run."])
