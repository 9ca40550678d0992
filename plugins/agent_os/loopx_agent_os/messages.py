"""The messages of a conversation, and their Chat Completions form."""

from enum import StrEnum
from typing import NotRequired, TypedDict

import attrs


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


class MessagePacket(TypedDict):
    role: str
    content: str
    reasoning_content: NotRequired[str]
    tool_calls: NotRequired[list[CallPacket]]
    tool_call_id: NotRequired[str]


def note(text: str) -> Message:
    return Message(Role.NOTE, text)


def to_packet(message: Message) -> MessagePacket:
    if message.role is Role.NOTE:
        return {"role": "user", "content": f"[Runtime] {message.text}"}
    packet: MessagePacket = {"role": message.role.value, "content": message.text}
    if message.role is Role.TOOL:
        packet["tool_call_id"] = message.answers
    if message.role is Role.ASSISTANT:
        # DeepSeek answers 400 unless every assistant message brings this back.
        packet["reasoning_content"] = message.reasoning
    if message.calls:
        packet["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.calls
        ]
    return packet
