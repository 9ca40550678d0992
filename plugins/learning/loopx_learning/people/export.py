"""A learner's own data, as one JSON document."""

from loopx_agent_os import Conversations

from loopx_core import JSON, Kernel, unstructure

from ..rooms import messages, places, quota, sessions
from ..rooms.messages import MESSAGES
from ..spaces import holder, space
from ..study import cards, mastery, notes, plans, sources
from ..study.exercises import EXERCISES
from ..study.mistakes import MISTAKES
from . import learners


def export(kernel: Kernel) -> JSON:
    """Of a shared room, it holds what this learner said there. It gives no open answer away."""
    state, me, conversations = kernel.state(), holder(kernel), Conversations(kernel)
    shared = (MESSAGES.all(space(kernel, room.id).state()) for room in places.shared(kernel))
    return unstructure(
        {
            "format": "loopx-learner",
            "version": 1,
            "name": learners.get(kernel, me).name,
            "places": list(places.everywhere(kernel).values()),
            "messages": MESSAGES.all(state),
            "shared_messages": [each for said in shared for each in said if each.author == me],
            "plots_png_base64": messages.PLOTS.items(state),
            "exercises": [each.so_far() for each in EXERCISES.all(state)],
            "mistakes": MISTAKES.all(state),
            "cards": cards.by_due(state),
            "mastery": mastery.topics(state),
            "plans": plans.plans(state, archived=True),
            "notes": [
                notes.versions(state, note.number, limit=None) for note in notes.NOTES.all(state)
            ],
            "sources": sources.SOURCES.all(state),
            "passages": sources.PASSAGES.all(state),
            # Without the cells, which hold the answers to exercises.
            "agents_memory": {
                id: [
                    {"role": said["role"], "text": said["text"]}
                    for said in conversations.read(id)
                    if said["role"] != "tool"
                ]
                for id in sessions.stored(kernel)
            },
            "spent": quota.spent(state),
        }
    )
