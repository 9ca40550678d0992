"""Claude Code's hooks: the brief when it starts, more work when it stops, a handoff at its end."""

from collections.abc import Mapping

from loopx_core import JSON, LoopXError

from . import replies
from .capability import SessionSettings
from .host import Host
from .sessions import NAME

_SUMMARY = 1000


def answer(host: Host, event: Mapping[str, JSON]) -> dict[str, JSON]:
    """What to tell Claude Code about `event`. Empty to let it be."""
    match event.get("hook_event_name"):
        case "SessionStart":
            return _start(host)
        case "Stop":
            return _stop(host, event)
        case "SessionEnd":
            host.leave()
            return {}
    raise LoopXError("Expected Claude Code's SessionStart, Stop or SessionEnd event on stdin.")


def _start(host: Host) -> dict[str, JSON]:
    """Claude Code also starts again after it has compacted its conversation."""
    kernel, goals = host.kernel, host.goals()
    if todo := host.todo:
        text = replies.assignment(kernel, todo)
    elif len(goals) == 1:
        text = replies.outlook(kernel, goals[0])
    elif goals:
        text = "LoopX has several goals here. To work on one, name it to its tool `claim`.\n\n"
        text += "\n\n".join(replies.standing(kernel.state(), goal) for goal in goals)
    else:
        return {}
    context = {"hookEventName": "SessionStart", "additionalContext": replies.bounded(kernel, text)}
    return {"hookSpecificOutput": context}


def _stop(host: Host, event: Mapping[str, JSON]) -> dict[str, JSON]:
    # In plan mode it can change nothing, and a background task will wake it by itself.
    if event.get("permission_mode") == "plan" or event.get("background_tasks"):
        return {}
    if not (goal := _goal_to_pursue(host)):
        return {}
    said = str(event.get("last_assistant_message") or "")[:_SUMMARY]
    binding = host.binding
    if todo := binding.go_on(said) if binding else host.claim(goal=goal):
        text = replies.assignment(host.kernel, todo)
        return {"decision": "block", "reason": replies.bounded(host.kernel, f"Go on. {text}")}
    if not host.session:
        return {}
    return {"systemMessage": f"LoopX: {replies.what_next(host.kernel.state(), goal)}"}


def _goal_to_pursue(host: Host) -> str | None:
    if session := host.session:
        return None if session.handed_off or session.ended_at else session.goal
    goals, state = host.goals(), host.kernel.state()
    if len(goals) == 1 and state.settings(goals[0]).table(NAME, SessionSettings).start_unasked:
        return goals[0]
    return None
