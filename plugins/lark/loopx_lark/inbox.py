"""The owners' messages: stored at once, and answered afterwards in their threads."""

import re
import threading
from functools import partial
from importlib.util import find_spec

from attrs import frozen

from loopx_core import (
    JSON,
    Kernel,
    LoopXError,
    Scope,
    StoreFault,
    parse_json,
    redact,
    status,
    status_text,
    structure,
    unstructure,
)
from loopx_lark.client import LarkError, client_for
from loopx_lark.outbox import Outbox, parts_done
from loopx_lark.routing import projects_of, remember_threads, route
from loopx_lark.settings import lark_settings

# Lark repeats an event for a little over seven hours.
_REMEMBERED = 86_400
_NO_MANAGER = "That is the status. For other questions, LoopX needs its plugin loopx-team."


@frozen(kw_only=True)
class _Message:
    id: str
    person: str
    chat: str
    root: str
    text: str
    at: float


class Inbox:
    """One app's messages. They belong to no project until they are routed."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._marks = kernel, kernel.bookmarks(Scope.USER)
        self._prefix = f"inbox/{lark_settings(kernel.state()).app_id}/"
        self._lock = threading.Lock()

    def receive(self, event: JSON) -> None:
        """Keep a message, unless it is a repeat or no owner's."""
        sent, person = event["message"], event["sender"]["sender_id"].get("open_id")
        if not projects_of(self._kernel, person):
            return
        message = _Message(
            id=sent["message_id"],
            person=person,
            chat=sent["chat_id"],
            root=sent.get("root_id") or sent["message_id"],
            text=_text_of(sent),
            at=self._kernel.state().now,
        )
        with self._lock:
            if not self._marks.get(f"seen/{message.id}"):
                kept = {self._prefix + message.id: unstructure(message)}
                self._marks.update({**kept, f"seen/{message.id}": message.at})

    def answer_all(self, stop: threading.Event) -> None:
        """Answer what waits, oldest first. One that fails stays, and does not hold up the rest."""
        waiting = [structure(kept, _Message) for kept in self._marks.items(self._prefix).values()]
        failure = None
        for message in sorted(waiting, key=lambda message: message.at):
            if stop.is_set():
                return
            try:
                self._answer(message, stop)
            except LoopXError as error:
                failure = error
        if failure:
            raise LoopXError(f"A message is not answered yet. {failure}")

    def _answer(self, message: _Message, stop: threading.Event) -> None:
        outbox = Outbox(client_for(lark_settings(self._kernel.state())), message.chat, message.id)
        compose = partial(self._reply, message, stop)
        try:
            outbox.send_parts(self._marks, message.id, compose, see="loopx ask --history")
        except LarkError as error:  # A chat that is gone must not leave `health` failing for ever.
            if not error.about_the_message or self._kernel.state().now < message.at + _REMEMBERED:
                raise
        seen = self._marks.items("seen/")
        expired = {name: None for name, at in seen.items() if at < message.at - _REMEMBERED}
        self._marks.update({**expired, **parts_done(message.id), self._prefix + message.id: None})

    def _reply(self, message: _Message, stop: threading.Event) -> tuple[str, str]:
        """The reply's title and text. What is wrong with the message is a reply too."""
        if not message.text:
            return "LoopX", "LoopX reads only text. Write your question."
        try:
            kernel, text = route(
                self._kernel, message.person, message.chat, message.root, message.text
            )
            remember_threads(kernel, [message.root])
            return kernel.state(public=True).project.name, _ask(kernel, text, message.id, stop)
        except LoopXError as error:
            if stop.is_set() or isinstance(error, StoreFault):
                raise
            return "LoopX", redact(str(error))


def _ask(kernel: Kernel, text: str, message: str, stop: threading.Event) -> str:
    if not find_spec("loopx_team"):
        return f"{status_text(status(kernel, public=True))}\n\n{_NO_MANAGER}"
    from loopx_team import answer, post

    posted = post(kernel, text, key=f"lark/{message}", origin=f"lark/{message}")
    return answer(kernel, posted.id, stop=stop).text


def _text_of(message: JSON) -> str:
    """The words of a text or rich-text message, without the mentions that address it."""
    content = parse_json(message["content"], "The message")
    if message["message_type"] == "post":
        rows = [[{"text": content.get("title")}], *content.get("content", ())]
        text = "\n".join("".join(map(_words_of, row)) for row in rows)
    else:
        text = content.get("text", "") if message["message_type"] == "text" else ""
    names = {mention["key"]: f"@{mention['name']}" for mention in message.get("mentions") or ()}
    text = re.sub(r"\A(?:\s*@_(?:user_\d+|all))+", "", text)
    return re.sub(r"@_user_\d+", lambda match: names.get(match[0], match[0]), text).strip()


def _words_of(node: JSON) -> str:
    """One run of rich text. A link keeps its address."""
    words, address = node.get("text") or node.get("user_id") or "", node.get("href")
    return f"{words} ({address})" if address and address != words else words
