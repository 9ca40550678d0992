"""What `claude` and `codex` print, from recordings, and what a later version might print."""

import json
import time

import pytest

from loopx_core import FailureKind as Kind, Outcome, Usage


@pytest.fixture
def recording(shared):
    return lambda name: shared(f"providers/recordings/{name}.jsonl").read_text()


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def codex_failure(message):
    return lines(
        {"type": "thread.started", "thread_id": "t"},
        {"type": "turn.failed", "error": {"message": message}},
    )


@pytest.mark.parametrize(
    ("name", "failure", "tokens", "words"),
    [
        ("claude/shell_edit", None, 240, "Added a line"),
        ("claude/auth_failure", Kind.AUTH, 0, "Invalid API key"),
        ("claude/usage_limit", Kind.USAGE_LIMIT, 0, "5-hour limit"),
        ("claude/usage_limit_api_key", Kind.USAGE_LIMIT, 0, "429"),
        ("claude/server_error_retried", Kind.TRANSIENT, 0, "500"),
        ("claude/permission_denied", Kind.PERMISSION_DENIED, 240, "Bash echo second"),
        ("claude/resume_unknown", Kind.ERROR, None, "No conversation found"),
        ("codex/shell_edit", None, 240, "Added a line"),
        ("codex/reconnected", None, 120, "Hello."),
        ("codex/auth_failure", Kind.AUTH, 0, "Incorrect API key"),
        ("codex/usage_limit", Kind.USAGE_LIMIT, 0, "usage limit"),
        ("codex/rate_limit", Kind.USAGE_LIMIT, 0, "429"),
        ("codex/server_error", Kind.TRANSIENT, 0, "high demand"),
    ],
)
def test_a_recording_gives_its_receipt(once, printer, recording, name, failure, tokens, words):
    receipt = once(name.partition("/")[0], command=printer(recording(name)))
    assert (receipt.failure, receipt.usage.tokens) == (failure, tokens)
    assert words in (receipt.detail if failure else receipt.summary)


def test_claude_at_the_owners_own_cap_has_made_progress(once, printer, recording):
    receipt = once("claude", command=printer(recording("claude/max_turns"), "exit 1"))
    assert (receipt.failure, receipt.outcome) == (None, Outcome.PROGRESS)


def test_a_refusal_is_no_failure_if_the_agent_reports(once, printer, recording):
    command = printer(recording("claude/permission_denied"), 'echo {} > "$LOOPX_RESULT"')
    assert once("claude", command=command).failure is None


def test_a_refusal_is_no_failure_if_the_agent_goes_on(once, printer, recording):
    *before, result = recording("claude/permission_denied").splitlines(keepends=True)
    call = {"type": "tool_use", "id": "next", "name": "Read", "input": {"file_path": "a"}}
    more = lines({"type": "assistant", "message": {"content": [call]}})
    assert once("claude", command=printer("".join([*before, more, result]))).failure is None


@pytest.mark.parametrize(("zone", "hours_ahead"), [("UTC0", 0), ("JST-9", 9)])
def test_codex_names_its_reset_in_local_time(once, printer, recording, zone, hours_ahead):
    command = printer(recording("codex/usage_limit_later_day"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        receipt = once("codex", command=command)
    time.tzset()
    assert receipt.reset_at == 1798470000 - hours_ahead * 3600 + 60


@pytest.mark.parametrize(
    ("message", "failure"),
    [
        ("You’ve hit your usage limit. Try again later.", Kind.USAGE_LIMIT),
        ("You’ve hit your usage limit. Try again at Feb 31st, 2027 3:00 PM.", Kind.USAGE_LIMIT),
        ("Quota exceeded. Check your plan and billing details.", Kind.AUTH),
        ("unexpected status 402 Payment Required: no quota", Kind.AUTH),
        ("To use Codex with your ChatGPT plan, upgrade to Plus: https://a/b.", Kind.AUTH),
        ("You’ve hit your usage limit. Upgrade to Pro, or try again later.", Kind.USAGE_LIMIT),
        ("Insufficient Balance", Kind.AUTH),
        ("Your access token could not be refreshed. Please log out and sign in again.", Kind.AUTH),
        ("Missing environment variable: `KEY`.", Kind.SETUP),
        ("stream disconnected before completion: error sending request", Kind.TRANSIENT),
        ("unexpected status 503 Service Unavailable, url: http://a:401/quota", Kind.TRANSIENT),
        ("unexpected status 502 Bad Gateway: see the catalog in the design info", Kind.TRANSIENT),
        ("Codex ran out of room in the model's context window.", Kind.ERROR),
    ],
)
def test_codex_prose_gives_a_typed_failure(once, printer, message, failure):
    receipt = once("codex", command=printer(codex_failure(message), "exit 1"))
    assert (receipt.failure, receipt.detail, receipt.reset_at) == (failure, message, None)


@pytest.mark.parametrize(
    ("error", "failure"),
    [
        ("cloud_credential_error", Kind.AUTH),
        ("oauth_org_not_allowed", Kind.AUTH),
        ("account_on_hold", Kind.AUTH),
        ("verification_required", Kind.AUTH),
        ("overloaded", Kind.TRANSIENT),
    ],
)
def test_claudes_errors_give_a_typed_failure(once, printer, error, failure):
    events = [{"type": "assistant", "error": error}, {"type": "result", "is_error": True}]
    assert once("claude", command=printer("\n".join(map(json.dumps, events)))).failure is failure


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_what_is_not_understood_is_logged_and_does_no_harm(turns, printer, recording, name):
    first, rest = recording(f"{name}/success").split("\n", 1)
    strange = lines(
        {"type": "from_the_future", "is_error": True, "message": "rate limit reached"},
        {"type": "assistant", "message": {"content": "text", "usage": {"input_tokens": 1e999}}},
        {"type": "assistant", "message": {"content": [None, {"text": "\ud83d"}]}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": ["a"]}},
        {"type": ["result"]},
        [],
        7,
    )
    noise = b"not JSON \xff\n\n" + b"[" * 100_000 + b"\n"
    goal = turns(name, command=printer(f"{first}\r\n{strange}".encode() + noise + rest.encode()))
    receipt = goal.next()
    assert (receipt.failure, receipt.summary, receipt.usage.tokens) == (None, "Hello.", 120)
    assert "from_the_future" in goal.file("output.log")


def test_subagents_are_counted_once_and_do_not_give_the_summary(once, printer):
    def block(id, text, parent):
        message = {"id": id, "content": [{"text": text}], "usage": {"input_tokens": 100}}
        return {"type": "assistant", "message": message, "parent_tool_use_id": parent}

    blocks = [block("a", "Mine.", None), block("b", "1", "x"), block("c", "2", "y")]
    output = lines(*blocks, block("b", "3", "x"), {"type": "result"}, block("c", "4", "y"))
    receipt = once("claude", command=printer(output))
    assert (receipt.failure, receipt.summary, receipt.usage.tokens) == (None, "Mine.", 300)


def test_a_stream_that_breaks_off_is_charged_as_a_lower_bound(once, printer, recording):
    cut = recording("claude/shell_edit")[:-200]
    receipt = once("claude", command=printer(cut, "echo 'Out of memory' >&2; exit 9"))
    assert receipt.failure is Kind.ERROR
    assert receipt.detail == "claude exited with 9 before its turn was over: Out of memory"
    assert receipt.usage == Usage(202, None, tokens_exact=False, cost_exact=False)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_program_that_outlasts_its_turn_is_a_timeout(once, printer, name):
    assert (
        once(name, turn_timeout=0.2, command=printer("", "exec sleep 600")).failure is Kind.TIMEOUT
    )


def test_a_program_that_cannot_be_executed_is_a_fault_of_the_setup(once, tmp_path):
    (program := tmp_path / "claude").write_bytes(b"\0 for another machine")
    program.chmod(0o755)
    receipt = once("claude", command=[str(program)])
    assert receipt.failure is Kind.SETUP
    assert receipt.detail.startswith("claude did not start: ")
