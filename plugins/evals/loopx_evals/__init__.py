"""Suites of cases, scored by stage and held to a baseline. What is not named here is private."""

from .comparison import Comparison, compare
from .goals import run_goal
from .results import CaseResult, Results
from .runner import Subject, run_suite
from .stages import Stage
from .suite import Case, Suite
from .trace import Citation, Message, ToolUse, Trace

__all__ = [
    "Case",
    "CaseResult",
    "Citation",
    "Comparison",
    "Message",
    "Results",
    "Stage",
    "Subject",
    "Suite",
    "ToolUse",
    "Trace",
    "compare",
    "run_goal",
    "run_suite",
]
