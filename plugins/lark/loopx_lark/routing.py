"""Which project a message is for, when one app serves them all."""

import re
from collections.abc import Iterable
from contextlib import suppress

from loopx_core import Kernel, LoopXError, Refused, Scope, enabled_in
from loopx_lark.settings import NAME, lark_settings


def projects_of(kernel: Kernel, person: str) -> list[Kernel]:
    """The projects that use the same app as `kernel`'s, and list this person as an owner."""
    app, found = lark_settings(kernel.state()).app_id, []
    for project in kernel.projects():
        with suppress(Refused):  # One project's bad settings must not silence the others.
            other = kernel.for_project(project.id)
            settings = lark_settings(state := other.state())
            if settings.app_id == app and person in settings.owners and enabled_in(state, NAME):
                found.append(other)
    return found


def remember_threads(kernel: Kernel, messages: Iterable[str]) -> None:
    """Have replies to these messages go to `kernel`'s project."""
    kernel.bookmarks(Scope.USER).update({f"thread/{id}": kernel.project_id for id in messages})


def route(kernel: Kernel, person: str, chat: str, root: str, text: str) -> tuple[Kernel, str]:
    """The project that a text names, or else its thread's, or its chat's, or the only one.

    Returns it with the text less that name. Raises `LoopXError` sooner than guess.
    """
    projects = projects_of(kernel, person)
    name, *rest = re.split("[:：]", text, maxsplit=1)
    named = [p for p in projects if rest and name.strip().casefold() in _names(p)]
    thread = kernel.bookmarks(Scope.USER).get(f"thread/{root}")
    choice = (
        named
        or [p for p in projects if p.project_id == thread]
        or [p for p in projects if lark_settings(p.state()).chat == chat]
        or projects
    )
    if len(choice) == 1:
        return choice[0], rest[0].strip() if named else text
    listed = "".join(f"\n- {' or '.join(_names(project))}" for project in choice)
    raise LoopXError(f'Which project? Start with its name or id, as in "NAME: status".{listed}')


def _names(kernel: Kernel) -> tuple[str, str]:
    return kernel.state(public=True).project.name.casefold(), kernel.project_id[:8]
