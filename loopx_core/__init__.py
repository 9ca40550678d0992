"""LoopX's public API. Everything that is not named here, or in `testing`, is private."""

from importlib import import_module
from typing import TYPE_CHECKING

from loopx_core.kernel.bookmarks import Bookmarks
from loopx_core.kernel.decision import Decision, ExitCode, QuotaDecisionPacket, should_run
from loopx_core.kernel.discovery import EntryPoint
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.host import PluginFault, PluginInfo, PluginKind, Plugins
from loopx_core.kernel.packets import (
    API_VERSION,
    Card,
    Column,
    Health,
    HealthPacket,
    Manifest,
    Metric,
    Section,
    Source,
    Surface,
)
from loopx_core.kernel.pipeline import Applied, Ingested, Transition
from loopx_core.kernel.view import State, Tally
from loopx_core.state.chain import Entry, digest_of
from loopx_core.state.convert import JSON, unstructure
from loopx_core.state.errors import Forbidden, LoopXError, NotFound, Problem, Refused, did_you_mean
from loopx_core.state.observations import (
    ChangeRequested,
    GateResolved,
    GoalDone,
    Observation,
    TurnFinished,
    TurnStarting,
    WorkOffered,
)
from loopx_core.state.operations import (
    AddGoal,
    AddTodo,
    CancelTodo,
    ClaimTodo,
    Configure,
    DeleteRecord,
    EditGoal,
    EditTodo,
    Erase,
    FinishTodo,
    Note,
    OpenGate,
    Operation,
    PostponeTodo,
    PutRecord,
    ReleaseTodo,
    ReopenTodo,
    ResolveGate,
    SetGoalState,
    SteerGoal,
    WithdrawGate,
)
from loopx_core.state.quota import Shortfall, Spend, Usage, shortfall
from loopx_core.state.redaction import Credential, find_credentials, redact, redact_data
from loopx_core.state.settings import Settings
from loopx_core.state.typed import structure
from loopx_core.state.units import Budget, Duration
from loopx_core.state.values import (
    Actor,
    Attachment,
    Blocks,
    CheckRun,
    Claim,
    Evidence,
    FailureKind,
    FileChange,
    Gate,
    GateState,
    Goal,
    GoalState,
    Handoff,
    Outcome,
    Progress,
    Project,
    Proof,
    Record,
    Role,
    Scope,
    Session,
    Todo,
    TodoProposal,
    TodoState,
    TodoStatus,
    Turn,
    Verdict,
    Visibility,
    Wait,
    headline,
)
from loopx_core.store.protocol import (
    EntryQuery,
    Reader,
    Row,
    RowQuery,
    Store,
    StoreFault,
    StoreUnavailable,
    Writer,
)
from loopx_core.system.files import file_lock, parse_json, read_bytes, read_text, write_atomically
from loopx_core.system.git import GitError, commit_at, git, git_bytes

# These load on first use, to keep the start of every command fast.
_LAZY = {
    "kernel.history": "verify",
    "loop.place": "spawn",
    "cli.output": "Group ROWS all_option emit json_option open_kernel table wants_json warn",
    "cli.progress": "run_with_progress",
    "cli.settings": "settings_options",
    "hookspecs": "hookimpl",
    "kernel.health": "health",
    "kernel.sinks": "Sink Task",
    "kernel.workers": "Worker workers",
    "loop.background": "run_background",
    "loop.brief": "brief_for",
    "loop.confinement": "agent_environment Sandbox",
    "loop.controller": "run",
    "loop.events": "RunEvent RunEventKind",
    "loop.merge": "merge_goal",
    "loop.outside": "submit",
    "loop.consult": "consult",
    "kernel.claiming": "claim_todo",
    "loop.plan": "PlannerAdapter ProviderPlanner propose_plan",
    "loop.process": "Exit",
    "loop.provider": "Provider Receipt TurnRequest",
    "loop.result": "TurnResult",
    "store.sql": "SQLReader",
    "system.faults": "fault_point",
    "system.http": "HTTPReply HTTPUnreachable http_request",
    "views.report": "GoalReport Report TodoReport report report_text",
    "views.status": "GoalStatus Status status status_text",
}

if TYPE_CHECKING:
    from loopx_core.cli.output import (
        ROWS,
        Group,
        all_option,
        emit,
        json_option,
        open_kernel,
        table,
        wants_json,
        warn,
    )
    from loopx_core.cli.progress import run_with_progress
    from loopx_core.cli.settings import settings_options
    from loopx_core.hookspecs import hookimpl
    from loopx_core.kernel.claiming import claim_todo
    from loopx_core.kernel.health import health
    from loopx_core.kernel.history import verify
    from loopx_core.kernel.sinks import Sink, Task
    from loopx_core.kernel.workers import Worker, workers
    from loopx_core.loop.background import run_background
    from loopx_core.loop.brief import brief_for
    from loopx_core.loop.confinement import Sandbox, agent_environment
    from loopx_core.loop.consult import consult
    from loopx_core.loop.controller import run
    from loopx_core.loop.events import RunEvent, RunEventKind
    from loopx_core.loop.merge import merge_goal
    from loopx_core.loop.outside import submit
    from loopx_core.loop.place import spawn
    from loopx_core.loop.plan import PlannerAdapter, ProviderPlanner, propose_plan
    from loopx_core.loop.process import Exit
    from loopx_core.loop.provider import Provider, Receipt, TurnRequest
    from loopx_core.loop.result import TurnResult
    from loopx_core.store.sql import SQLReader
    from loopx_core.system.faults import fault_point
    from loopx_core.system.http import HTTPReply, HTTPUnreachable, http_request
    from loopx_core.views.report import GoalReport, Report, TodoReport, report, report_text
    from loopx_core.views.status import GoalStatus, Status, status, status_text
else:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "API_VERSION",
    "JSON",
    "ROWS",
    "Actor",
    "AddGoal",
    "AddTodo",
    "Applied",
    "Attachment",
    "Blocks",
    "Bookmarks",
    "Budget",
    "CancelTodo",
    "Card",
    "ChangeRequested",
    "CheckRun",
    "Claim",
    "ClaimTodo",
    "Column",
    "Configure",
    "Credential",
    "Decision",
    "DeleteRecord",
    "Duration",
    "EditGoal",
    "EditTodo",
    "Entry",
    "EntryPoint",
    "EntryQuery",
    "Erase",
    "Evidence",
    "Exit",
    "ExitCode",
    "FailureKind",
    "FileChange",
    "FinishTodo",
    "Forbidden",
    "Gate",
    "GateResolved",
    "GateState",
    "GitError",
    "Goal",
    "GoalDone",
    "GoalReport",
    "GoalState",
    "GoalStatus",
    "Group",
    "HTTPReply",
    "HTTPUnreachable",
    "Handoff",
    "Health",
    "HealthPacket",
    "Ingested",
    "Kernel",
    "LoopXError",
    "Manifest",
    "Metric",
    "NotFound",
    "Note",
    "Observation",
    "OpenGate",
    "Operation",
    "Outcome",
    "PlannerAdapter",
    "PluginFault",
    "PluginInfo",
    "PluginKind",
    "Plugins",
    "PostponeTodo",
    "Problem",
    "Progress",
    "Project",
    "Proof",
    "Provider",
    "ProviderPlanner",
    "PutRecord",
    "QuotaDecisionPacket",
    "Reader",
    "Receipt",
    "Record",
    "Refused",
    "ReleaseTodo",
    "ReopenTodo",
    "Report",
    "ResolveGate",
    "Role",
    "Row",
    "RowQuery",
    "RunEvent",
    "RunEventKind",
    "SQLReader",
    "Sandbox",
    "Scope",
    "Section",
    "Session",
    "SetGoalState",
    "Settings",
    "Shortfall",
    "Sink",
    "Source",
    "Spend",
    "State",
    "Status",
    "SteerGoal",
    "Store",
    "StoreFault",
    "StoreUnavailable",
    "Surface",
    "Tally",
    "Task",
    "Todo",
    "TodoProposal",
    "TodoReport",
    "TodoState",
    "TodoStatus",
    "Transition",
    "Turn",
    "TurnFinished",
    "TurnRequest",
    "TurnResult",
    "TurnStarting",
    "Usage",
    "Verdict",
    "Visibility",
    "Wait",
    "WithdrawGate",
    "WorkOffered",
    "Worker",
    "Writer",
    "agent_environment",
    "all_option",
    "brief_for",
    "claim_todo",
    "commit_at",
    "consult",
    "did_you_mean",
    "digest_of",
    "emit",
    "fault_point",
    "file_lock",
    "find_credentials",
    "git",
    "git_bytes",
    "headline",
    "health",
    "hookimpl",
    "http_request",
    "json_option",
    "merge_goal",
    "open_kernel",
    "parse_json",
    "propose_plan",
    "read_bytes",
    "read_text",
    "redact",
    "redact_data",
    "report",
    "report_text",
    "run",
    "run_background",
    "run_with_progress",
    "settings_options",
    "shortfall",
    "should_run",
    "spawn",
    "status",
    "status_text",
    "structure",
    "submit",
    "table",
    "unstructure",
    "verify",
    "wants_json",
    "warn",
    "workers",
    "write_atomically",
]
