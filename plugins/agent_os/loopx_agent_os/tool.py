"""The model's one tool."""

import re

from loopx_core import LoopXError, parse_json

from .messages import ToolCall
from .output import storable

NAME = "ipython"
_CALL_AS_TEXT = re.compile(rf'^</?tool_call>|\A\s*{{\s*"name":\s*"{NAME}"', re.MULTILINE)

TOOLS = (
    {
        "type": "function",
        "function": {
            "name": NAME,
            "description": "Run one cell in your IPython kernel and get its output.",
            "parameters": {
                "type": "object",
                "properties": {"code": {"type": "string", "description": "The cell's source."}},
                "required": ["code"],
                "additionalProperties": False,
            },
        },
    },
)


def code_of(call: ToolCall) -> str:
    """The cell that a call asks for. Raises `LoopXError` in words meant for the model."""
    if call.name != NAME:
        raise LoopXError(f"There is no tool named {call.name!r}.")
    arguments = parse_json(call.arguments, "the arguments")
    if not isinstance(arguments, dict) or not isinstance(code := arguments.get("code"), str):
        raise LoopXError("The arguments must be an object with a string named `code`.")
    if extra := sorted(arguments.keys() - {"code"}):
        raise LoopXError(f"Unknown arguments: {', '.join(extra)}.")
    return storable(code)


def written_as_text(text: str) -> bool:
    """Whether a reply is a call that its server did not take for one, as small models write."""
    return bool(_CALL_AS_TEXT.search(text))


def repaired(call: ToolCall) -> ToolCall:
    """The call as the history keeps it: some servers refuse a history with a malformed one."""
    try:
        code_of(call)
    except LoopXError:
        return ToolCall(call.id, NAME, "{}", call.extra)
    return call
