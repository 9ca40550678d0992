"""LoopX's public API. Everything that is not named here, or in `testing`, is private.

Each name is imported on first use, so that a command loads only what it needs. `__init__.pyi`
has the same names for type checkers.
"""

from importlib import import_module

_EXPORTS = {
    "cli.display": "run_with_progress",
    "cli.output": (
        "Group ROWS all_option emit json_option open_kernel printable table wants_json warn"
    ),
    "cli.settings": "assignments settings_options",
    "hookspecs": "hookimpl",
    "kernel.bookmarks": "Bookmarks",
    "kernel.outside_claims": "claim_todo",
    "kernel.decision": "Decision ExitCode QuotaDecisionPacket should_run",
    "kernel.discovery": "EntryPoint",
    "kernel.handle": "Kernel",
    "kernel.history": "verify",
    "kernel.manifest": "Manifest",
    "kernel.merged": "is_unmerged",
    "kernel.packets": "Card Column Health HealthPacket Metric Section Source Surface",
    "kernel.pipeline": "Applied Transition",
    "kernel.plugins": "PluginFault PluginKind Plugins",
    "kernel.records": "RecordKind",
    "kernel.requests": "Ingested",
    "kernel.sinks": "Sink Task",
    "kernel.switches": "enabled_in switch_on",
    "kernel.tally": "Tally",
    "kernel.transaction": "Transaction",
    "kernel.view": "State",
    "kernel.workers": "Worker workers",
    "loop.agent.consult": "consult",
    "loop.agent.outside_brief": "brief_for",
    "loop.agent.provider": "Provider Receipt TurnRequest",
    "loop.agent.result": "TurnResult",
    "loop.deliver.delivery": "GoalWork goal_work",
    "loop.deliver.merge": "merge_goal",
    "loop.events": "RunEvent RunEventKind",
    "loop.judge.answers": "Trial",
    "loop.judge.examination": "Check",
    "loop.judge.judge": "Judgement",
    "loop.judge.protection": "ProtectedEdits",
    "loop.judge.toolchain": (
        "Calls Command Conventions MixedFile OldCode Preparation Results Split TestRun Toolchain"
    ),
    "loop.judge.verifier": "Submission Tested Verifier",
    "loop.programs.capture": "Output",
    "loop.programs.environment": "agent_environment",
    "loop.programs.levels": "sandbox_for",
    "loop.programs.place": "spawn",
    "loop.programs.policy": "Access Confiner Policy Rule",
    "loop.programs.process": "Exit",
    "loop.programs.sandbox": "Sandbox",
    "loop.prove.change": "prove",
    "loop.prove.outcome": "JudgedChange",
    "loop.prove.trying": "TrialWorkdir try_out",
    "loop.review.changes": "drop_todo revise_todo reword_todo sync_goal",
    "loop.review.diff": "DiffPart GoalDiff diff_files diff_text goal_diff",
    "loop.schedule.background": "run_background",
    "loop.schedule.controller": "run",
    "loop.schedule.health": "agent_health health",
    "loop.schedule.outside": "submit",
    "loop.schedule.planner": "PlannerAdapter ProviderPlanner propose_plan",
    "loop.schedule.taking": "take_todo",
    "loop.work.context": "fetch_snapshot",
    "loop.work.standards": "unapproved",
    "state.chain": "Entry digest_of",
    "state.convert": "JSON unstructure",
    "state.errors": "Forbidden LoopXError NotFound Problem Refused did_you_mean",
    "state.findings": "Finding Weight",
    "state.observations": (
        "ChangeRequested GateResolved GoalDone MergeRequested Observation TurnFinished "
        "TurnStarting WorkOffered"
    ),
    "state.operations": (
        "AddGoal AddTodo CancelTodo ClaimTodo Configure DeleteRecord EditGoal EditTodo Erase "
        "FinishTodo Note OpenGate Operation PostponeTodo PutRecord ReleaseTodo ReopenTodo "
        "ResolveGate SetGoalState SteerGoal WithdrawGate WithdrawSteer"
    ),
    "state.quota": "Shortfall Spend Usage shortfall",
    "state.redaction": "Credential find_credentials redact redact_data",
    "state.results": "RollCall TestOutcome TestResult",
    "state.secrets": "is_dotenv",
    "state.settings": "Settings",
    "state.typed": "structure",
    "state.units": "Budget Duration local_time",
    "state.values": (
        "Actor Attachment Blocks CheckRun Claim Evidence FailureKind FileChange Gate GateState "
        "Goal GoalState Handoff Outcome Progress Project Proof Record Role Scope Session Todo "
        "TodoProposal TodoState TodoStatus Tried Turn Verdict Visibility Wait fenced headline"
    ),
    "state.wording": "some_of",
    "store.protocol": "EntryQuery Reader Row RowQuery Store StoreFault StoreUnavailable Writer",
    "store.sql": "SQLReader",
    "system.faults": "fault_point",
    "system.files": "file_lock parse_json read_bytes read_text remove write_atomically",
    "system.git": "GitError commit_at git git_bytes is_checked_out",
    "system.http": "HTTPReply HTTPUnreachable http_request",
    "system.patterns": "matches",
    "system.publishing": "make_commit make_tree push_commit",
    "system.repository": "Blob Change",
    "views.report": "GoalReport Report TodoReport report report_text",
    "views.status": "GoalStatus Status goal_status status status_text",
    "views.totals": "Totals todo_spend totals",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
