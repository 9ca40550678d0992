from loopx_core.cli.display import run_with_progress as run_with_progress
from loopx_core.cli.output import (
    ROWS as ROWS,
    Group as Group,
    all_option as all_option,
    emit as emit,
    json_option as json_option,
    open_kernel as open_kernel,
    printable as printable,
    table as table,
    wants_json as wants_json,
    warn as warn,
)
from loopx_core.cli.settings import assignments as assignments, settings_options as settings_options
from loopx_core.hookspecs import hookimpl as hookimpl
from loopx_core.kernel.bookmarks import Bookmarks as Bookmarks
from loopx_core.kernel.decision import (
    Decision as Decision,
    ExitCode as ExitCode,
    QuotaDecisionPacket as QuotaDecisionPacket,
    should_run as should_run,
)
from loopx_core.kernel.discovery import EntryPoint as EntryPoint
from loopx_core.kernel.handle import Kernel as Kernel
from loopx_core.kernel.history import verify as verify
from loopx_core.kernel.manifest import Manifest as Manifest
from loopx_core.kernel.merged import is_unmerged as is_unmerged
from loopx_core.kernel.outside_claims import claim_todo as claim_todo
from loopx_core.kernel.packets import (
    Card as Card,
    Column as Column,
    Health as Health,
    HealthPacket as HealthPacket,
    Metric as Metric,
    Section as Section,
    Source as Source,
    Surface as Surface,
)
from loopx_core.kernel.pipeline import Applied as Applied, Transition as Transition
from loopx_core.kernel.plugins import (
    PluginFault as PluginFault,
    PluginKind as PluginKind,
    Plugins as Plugins,
)
from loopx_core.kernel.records import RecordKind as RecordKind
from loopx_core.kernel.requests import Ingested as Ingested
from loopx_core.kernel.sinks import Sink as Sink, Task as Task
from loopx_core.kernel.switches import enabled_in as enabled_in, switch_on as switch_on
from loopx_core.kernel.tally import Tally as Tally
from loopx_core.kernel.transaction import Transaction as Transaction
from loopx_core.kernel.view import State as State
from loopx_core.kernel.workers import Worker as Worker, workers as workers
from loopx_core.loop.agent.consult import consult as consult
from loopx_core.loop.agent.outside_brief import brief_for as brief_for
from loopx_core.loop.agent.provider import (
    Provider as Provider,
    Receipt as Receipt,
    TurnRequest as TurnRequest,
)
from loopx_core.loop.agent.result import TurnResult as TurnResult
from loopx_core.loop.deliver.delivery import GoalWork as GoalWork, goal_work as goal_work
from loopx_core.loop.deliver.merge import merge_goal as merge_goal
from loopx_core.loop.events import RunEvent as RunEvent, RunEventKind as RunEventKind
from loopx_core.loop.judge.answers import Trial as Trial
from loopx_core.loop.judge.examination import Check as Check
from loopx_core.loop.judge.judge import Judgement as Judgement
from loopx_core.loop.judge.protection import ProtectedEdits as ProtectedEdits
from loopx_core.loop.judge.toolchain import (
    Calls as Calls,
    Command as Command,
    Conventions as Conventions,
    MixedFile as MixedFile,
    OldCode as OldCode,
    Preparation as Preparation,
    Results as Results,
    Split as Split,
    TestRun as TestRun,
    Toolchain as Toolchain,
)
from loopx_core.loop.judge.verifier import (
    Submission as Submission,
    Tested as Tested,
    Verifier as Verifier,
)
from loopx_core.loop.programs.capture import Output as Output
from loopx_core.loop.programs.environment import agent_environment as agent_environment
from loopx_core.loop.programs.levels import sandbox_for as sandbox_for
from loopx_core.loop.programs.place import spawn as spawn
from loopx_core.loop.programs.policy import (
    Access as Access,
    Confiner as Confiner,
    Policy as Policy,
    Rule as Rule,
)
from loopx_core.loop.programs.process import Exit as Exit
from loopx_core.loop.programs.sandbox import Sandbox as Sandbox
from loopx_core.loop.prove.change import prove as prove
from loopx_core.loop.prove.outcome import JudgedChange as JudgedChange
from loopx_core.loop.prove.trying import TrialWorkdir as TrialWorkdir, try_out as try_out
from loopx_core.loop.review.changes import (
    drop_todo as drop_todo,
    revise_todo as revise_todo,
    reword_todo as reword_todo,
    sync_goal as sync_goal,
)
from loopx_core.loop.review.diff import (
    DiffPart as DiffPart,
    GoalDiff as GoalDiff,
    diff_files as diff_files,
    diff_text as diff_text,
    goal_diff as goal_diff,
)
from loopx_core.loop.schedule.background import run_background as run_background
from loopx_core.loop.schedule.controller import run as run
from loopx_core.loop.schedule.health import agent_health as agent_health, health as health
from loopx_core.loop.schedule.outside import submit as submit
from loopx_core.loop.schedule.planner import (
    PlannerAdapter as PlannerAdapter,
    ProviderPlanner as ProviderPlanner,
    propose_plan as propose_plan,
)
from loopx_core.loop.schedule.taking import take_todo as take_todo
from loopx_core.loop.work.context import fetch_snapshot as fetch_snapshot
from loopx_core.loop.work.standards import unapproved as unapproved
from loopx_core.state.chain import Entry as Entry, digest_of as digest_of
from loopx_core.state.convert import JSON as JSON, unstructure as unstructure
from loopx_core.state.errors import (
    Forbidden as Forbidden,
    LoopXError as LoopXError,
    NotFound as NotFound,
    Problem as Problem,
    Refused as Refused,
    did_you_mean as did_you_mean,
)
from loopx_core.state.findings import Finding as Finding, Weight as Weight
from loopx_core.state.observations import (
    ChangeRequested as ChangeRequested,
    GateResolved as GateResolved,
    GoalDone as GoalDone,
    MergeRequested as MergeRequested,
    Observation as Observation,
    TurnFinished as TurnFinished,
    TurnStarting as TurnStarting,
    WorkOffered as WorkOffered,
)
from loopx_core.state.operations import (
    AddGoal as AddGoal,
    AddTodo as AddTodo,
    CancelTodo as CancelTodo,
    ClaimTodo as ClaimTodo,
    Configure as Configure,
    DeleteRecord as DeleteRecord,
    EditGoal as EditGoal,
    EditTodo as EditTodo,
    Erase as Erase,
    FinishTodo as FinishTodo,
    Note as Note,
    OpenGate as OpenGate,
    Operation as Operation,
    PostponeTodo as PostponeTodo,
    PutRecord as PutRecord,
    ReleaseTodo as ReleaseTodo,
    ReopenTodo as ReopenTodo,
    ResolveGate as ResolveGate,
    SetGoalState as SetGoalState,
    SteerGoal as SteerGoal,
    WithdrawGate as WithdrawGate,
    WithdrawSteer as WithdrawSteer,
)
from loopx_core.state.quota import (
    Shortfall as Shortfall,
    Spend as Spend,
    Usage as Usage,
    shortfall as shortfall,
)
from loopx_core.state.redaction import (
    Credential as Credential,
    find_credentials as find_credentials,
    redact as redact,
    redact_data as redact_data,
)
from loopx_core.state.results import (
    RollCall as RollCall,
    TestOutcome as TestOutcome,
    TestResult as TestResult,
)
from loopx_core.state.secrets import is_dotenv as is_dotenv
from loopx_core.state.settings import Settings as Settings
from loopx_core.state.typed import structure as structure
from loopx_core.state.units import Budget as Budget, Duration as Duration, local_time as local_time
from loopx_core.state.values import (
    Actor as Actor,
    Attachment as Attachment,
    Blocks as Blocks,
    CheckRun as CheckRun,
    Claim as Claim,
    Evidence as Evidence,
    FailureKind as FailureKind,
    FileChange as FileChange,
    Gate as Gate,
    GateState as GateState,
    Goal as Goal,
    GoalState as GoalState,
    Handoff as Handoff,
    Outcome as Outcome,
    Progress as Progress,
    Project as Project,
    Proof as Proof,
    Record as Record,
    Role as Role,
    Scope as Scope,
    Session as Session,
    Todo as Todo,
    TodoProposal as TodoProposal,
    TodoState as TodoState,
    TodoStatus as TodoStatus,
    Tried as Tried,
    Turn as Turn,
    Verdict as Verdict,
    Visibility as Visibility,
    Wait as Wait,
    fenced as fenced,
    headline as headline,
)
from loopx_core.state.wording import some_of as some_of
from loopx_core.store.protocol import (
    EntryQuery as EntryQuery,
    Reader as Reader,
    Row as Row,
    RowQuery as RowQuery,
    Store as Store,
    StoreFault as StoreFault,
    StoreUnavailable as StoreUnavailable,
    Writer as Writer,
)
from loopx_core.store.sql import SQLReader as SQLReader
from loopx_core.system.faults import fault_point as fault_point
from loopx_core.system.files import (
    file_lock as file_lock,
    parse_json as parse_json,
    read_bytes as read_bytes,
    read_text as read_text,
    remove as remove,
    write_atomically as write_atomically,
)
from loopx_core.system.git import (
    GitError as GitError,
    commit_at as commit_at,
    git as git,
    git_bytes as git_bytes,
    is_checked_out as is_checked_out,
)
from loopx_core.system.http import (
    HTTPReply as HTTPReply,
    HTTPUnreachable as HTTPUnreachable,
    http_request as http_request,
)
from loopx_core.system.patterns import matches as matches
from loopx_core.system.publishing import (
    make_commit as make_commit,
    make_tree as make_tree,
    push_commit as push_commit,
)
from loopx_core.system.repository import Blob as Blob, Change as Change
from loopx_core.views.report import (
    GoalReport as GoalReport,
    Report as Report,
    TodoReport as TodoReport,
    report as report,
    report_text as report_text,
)
from loopx_core.views.status import (
    GoalStatus as GoalStatus,
    Status as Status,
    goal_status as goal_status,
    status as status,
    status_text as status_text,
)
from loopx_core.views.totals import Totals as Totals, todo_spend as todo_spend, totals as totals
