"""The messages of a conversation, and their Chat Completions form."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NotRequired, TypedDict

import attrs

from loopx_core import JSON


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    NOTE = "note"
    """From the runtime to the model. It travels as a user's message, with a label."""
    ASSISTANT = "assistant"
    TOOL = "tool"


@attrs.frozen
class ToolCall:
    """A call as the model wrote it: the name may be unknown and the arguments may not be JSON."""

    id: str
    name: str
    arguments: str
    extra: JSON = None
    """The server's `extra_content`, such as Gemini's signature, which it wants back."""


@attrs.frozen
class Message:
    role: Role
    text: str
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    answers: str = ""
    """The id of the call that a tool message answers."""
    failed: bool = False
    """Whether that call was refused, or its cell ended badly."""
    reasoned: bool = False
    """Whether the server gave `reasoning_content`, even an empty one."""
    extra: JSON = None

    @property
    def tokens(self) -> int:
        """A guess on the high side: English takes four bytes a token, code and Chinese three."""
        texts = [self.text, self.reasoning, *(call.arguments for call in self.calls)]
        return 4 + sum(len(text.encode()) for text in texts) // 3


class FunctionPacket(TypedDict):
    name: str
    arguments: str


class CallPacket(TypedDict):
    id: str
    type: str
    function: FunctionPacket
    extra_content: NotRequired[JSON]


class MessagePacket(TypedDict):
    role: str
    content: str
    reasoning_content: NotRequired[str]
    tool_calls: NotRequired[list[CallPacket]]
    tool_call_id: NotRequired[str]
    extra_content: NotRequired[JSON]


def note(text: str) -> Message:
    return Message(Role.NOTE, text)


def has_reasoning(messages: Sequence[Message]) -> bool:
    return any(message.reasoned or message.reasoning for message in messages)


def to_packet(message: Message, *, with_reasoning: bool) -> MessagePacket:
    if message.role is Role.NOTE:
        return {"role": "user", "content": f"[Runtime] {message.text}"}
    packet: MessagePacket = {"role": message.role.value, "content": message.text}
    if message.role is Role.TOOL:
        packet["tool_call_id"] = message.answers
    if message.role is Role.ASSISTANT and with_reasoning:
        packet["reasoning_content"] = message.reasoning
    if message.calls:
        packet["tool_calls"] = [_call_packet(call) for call in message.calls]
    if message.extra:
        packet["extra_content"] = message.extra
    return packet


def _call_packet(call: ToolCall) -> CallPacket:
    function = FunctionPacket(name=call.name, arguments=call.arguments)
    packet = CallPacket(id=call.id, type="function", function=function)
    if call.extra:
        packet["extra_content"] = call.extra
    return packet
