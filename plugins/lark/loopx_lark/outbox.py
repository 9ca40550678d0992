"""Sending messages, once each. A message's key becomes its `uuid`, by which Lark drops a repeat."""

import json
from collections.abc import Callable
from urllib.parse import quote

from attrs import frozen

from loopx_core import JSON, Bookmarks, digest_of, fault_point
from loopx_lark.cards import PART_SIZE, text_card
from loopx_lark.client import Client, LarkError
from loopx_lark.parts import split

# Sensitive words, too long, held by the tenant's data protection, and a bad card.
_CONTENT_REFUSED = {230022, 230025, 230028, 230099}


@frozen
class Outbox:
    """Writes to a chat or a person, and into the thread of the message `thread` if there is one."""

    client: Client
    recipient: str
    thread: str = ""

    def send(self, key: str, card: JSON, *, see: str) -> str | None:
        """Send a card, and return its message id if Lark gives one.

        A card that Lark will never take must not hold up the rest, so the owner is told the
        command that lets them `see` it.
        """
        try:
            return self._post(key, "interactive", card)
        except LarkError as error:
            if error.code not in _CONTENT_REFUSED:
                raise
            text = f"Lark refused a message from LoopX (error {error.code}). See: {see}"
        # Lark documents no escape for a text message, where "<" starts a mention.
        self._post(f"{key}/refused", "text", {"text": text.replace("<", "＜")})
        return None

    def send_parts(
        self, marks: Bookmarks, key: str, compose: Callable[[], tuple[str, str]], *, see: str
    ) -> list[str]:
        """Send the title and text that `compose` gives, going on from the part that is missing.

        The parts are kept, so that a text which has changed since cannot shift them. The caller
        stores `parts_done(key)` together with its own note that they went out.
        """
        if (letter := marks.get(f"parts/{key}")) is None:
            title, text = compose()
            marks.set(f"parts/{key}", letter := {"title": title, "parts": split(text, PART_SIZE)})
        sent: list[str | None] = marks.get(f"sent/{key}") or []
        total = len(letter["parts"])
        for number, part in list(enumerate(letter["parts"], 1))[len(sent) :]:
            title = f"({number}/{total}) {letter['title']}" if total > 1 else letter["title"]
            sent.append(self.send(f"{key}/{number}", text_card(title, part), see=see))
            fault_point("lark.sent")
            marks.set(f"sent/{key}", sent)
        return list(filter(None, sent))

    def update(self, message: str, card: JSON) -> None:
        """Replace a card, unless it was recalled or is too old to change."""
        try:
            self.client.message("PATCH", f"/{quote(message, safe='')}", {"content": _encode(card)})
        except LarkError as error:
            if not error.about_the_message:
                raise

    def _post(self, key: str, kind: str, content: JSON) -> str | None:
        body = {"msg_type": kind, "content": _encode(content), "uuid": digest_of(key)[:40]}
        sent: JSON = None
        if self.thread:
            try:
                path = f"/{quote(self.thread, safe='')}/reply"
                sent = self.client.message("POST", path, body | {"reply_in_thread": True})
            except LarkError as error:  # With the thread gone, the chat will do.
                if error.code in _CONTENT_REFUSED or not error.about_the_message:
                    raise
        if sent is None:
            query = {"receive_id_type": "open_id" if self.recipient[:3] == "ou_" else "chat_id"}
            sent = self.client.message("POST", "", body | {"receive_id": self.recipient}, query)
        message: str | None = sent.get("message_id")
        return message


def parts_done(key: str) -> dict[str, JSON]:
    return {f"parts/{key}": None, f"sent/{key}": None}


def _encode(content: JSON) -> str:
    return json.dumps(content, ensure_ascii=False)
