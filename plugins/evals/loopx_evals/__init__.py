"""What a subject needs. Suites are run with `loopx eval`, and all else here is private."""

from .goals import run_goal
from .runner import Subject
from .suite import Case
from .trace import Citation, Message, ToolUse, Trace

__all__ = ["Case", "Citation", "Message", "Subject", "ToolUse", "Trace", "run_goal"]
