"""Which errors are refusals, in the words of each agent's source, and which words are no error."""

import json

import pytest

from .recordings import Recording, recording


def report(agent, *events, stderr="", exit_code=1):
    stdout = "".join(json.dumps(event) + "\n" for event in events)
    return Recording(agent, stdout.encode(), stderr.encode(), exit_code).report()


def says(text):
    return {"role": "assistant", "content": [{"type": "text", "text": text}]}


ENDINGS = {
    "claude": lambda text: {"type": "result", "is_error": True, "result": text},
    "codex": lambda text: {"type": "turn.failed", "error": {"message": text}},
    "copilot": lambda text: {"type": "session.error", "data": {"message": text}},
    "gemini": lambda text: {"type": "result", "status": "error", "error": {"message": text}},
    "opencode": lambda text: {"type": "error", "error": {"data": {"message": text}}},
    "pi": lambda text: {
        "type": "turn_end",
        "message": {"role": "assistant", "stopReason": "error", "errorMessage": text},
    },
    "qwen": lambda text: {"type": "result", "is_error": False, "result": text},
}


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("claude", "You've hit your session limit · resets 3pm"),
        ("claude", "You've hit your channel's monthly spend limit."),
        ("claude", "Claude AI usage limit reached|1767225600"),
        ("claude", "Not logged in · Please run /login"),
        ("claude", "API Error: 400 Your credit balance is too low to access the API."),
        ("codex", "You've hit your usage limit. Try again at 3:05 PM."),
        ("codex", "Your workspace is out of credits. Add credits to continue."),
        ("codex", "You hit your spend cap set in your workspace."),
        ("codex", "To use Codex with your ChatGPT plan, upgrade to Plus."),
        ("codex", "Selected model is at capacity. Please try a different model."),
        ("codex", "exceeded retry limit, last status: 429 Too Many Requests"),
        ("codex", "unexpected status 408 Request Timeout: late"),
        ("codex", "stream disconnected before completion: error sending request"),
        ("copilot", "Failed to get response from the AI model. Last error: 503 no"),
        ("gemini", "[API Error: You have exhausted your daily quota on this model.]"),
        ("gemini", '[API Error: {"code": 400, "message": "API key not valid."}]'),
        ("opencode", "5 hour usage limit reached. It will reset in 2 hours."),
        ("pi", "You have hit your ChatGPT usage limit (plus plan)."),
        ("pi", '529 {"type":"error"}'),
        ("qwen", "Qwen OAuth quota exceeded: Your free daily quota has been reached."),
        ("qwen", "[API Error: 429 Slow down [now].]\nPossible quota limitations in place."),
    ],
)
def test_a_limit_or_an_outage_is_a_refusal(agent, text):
    got = report(agent, ENDINGS[agent](text), exit_code=0)
    assert (got["failed"], got["refused"], got["reason"]) == (True, True, text)


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("claude", "API Error: 400 prompt is too long: 500 tokens > 429 maximum"),
        ("claude", "Reached maximum number of turns (500)"),
        ("claude", "EDQUOT: disk quota exceeded, write"),
        ("codex", "unexpected status 404 Not Found: no model, url: http://localhost:503/v1"),
        ("codex", "stream disconnected before completion: Your input exceeds the context window"),
        ("opencode", "Unexpected token at line 429"),
        ("pi", "400 The tool named authentication is not valid."),
        ("qwen", "[API Error: 413 Too large.]"),
    ],
)
def test_another_error_is_an_ordinary_failure(agent, text):
    got = report(agent, ENDINGS[agent](text), exit_code=0)
    assert (got["failed"], got["refused"], got["reason"]) == (True, False, text)


@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize(
    "agent", ["claude", "codex", "copilot", "gemini", "kilo", "opencode", "pi", "qwen"]
)
@pytest.mark.parametrize(
    "answer",
    [
        "API Error: 429 is what you get at the usage limit.",
        "[API Error: 401 no] was in the log, so I mended [the client]",
        "The log ends with [API Error: 401 no]",
    ],
)
def test_words_in_an_answer_are_no_error(agent, answer, exit_code):
    run = recording(f"{agent}-edit")
    stdout = run.stdout.replace(b"The mock has finished.", answer.encode())
    got = run._replace(stdout=stdout, exit_code=exit_code).report()
    assert (got["failed"], got["refused"], got["summary"]) == (False, False, answer)


@pytest.mark.parametrize(
    ("exit_code", "refused"), [(146, True), (152, True), (247, True), (17, True), (144, False)]
)
def test_geminis_exit_status_is_the_services(exit_code, refused):
    got = report("gemini", ENDINGS["gemini"]("[API Error: No.]"), exit_code=exit_code)
    assert got["refused"] == refused


def test_an_earlier_retry_does_not_make_a_later_error_a_refusal():
    retry = {"type": "system", "subtype": "api_retry", "error_status": 529}
    assert report("claude", retry, exit_code=None)["refused"]
    assert not report("claude", retry, ENDINGS["claude"]("Prompt is too long"))["refused"]
    went_on = {"type": "assistant", "message": {"content": [{"type": "thinking"}]}}
    assert not report("claude", retry, went_on, exit_code=None)["failed"]


def test_a_refusal_after_uncounted_work_is_not_free():
    thought = {"type": "item.completed", "item": {"type": "reasoning"}}
    got = report("codex", thought, ENDINGS["codex"]("Quota exceeded."))
    assert (got["refused"], got["tokens"]) == (True, None)


def test_a_subagent_neither_answers_nor_fails():
    own = {"type": "assistant", "message": says("Mine.")}
    other = {"type": "assistant", "parent_tool_use_id": "t", "message": says("Its.")}
    got = report("claude", own, other, other | {"error": "rate_limit"}, exit_code=0)
    assert (got["summary"], got["failed"]) == ("Mine.", False)


def test_only_a_denied_write_counts():
    run = recording("claude-denied")
    assert not run._replace(stdout=run.stdout.replace(b'"Write"', b'"WebFetch"')).report()["denied"]
    run = recording("copilot-denied")
    assert not run._replace(stdout=run.stdout.replace(b'"create"', b'"view"')).report()["denied"]


def test_a_write_is_denied_in_other_ways():
    call = {"type": "tool_use", "tool_name": "write_file", "tool_id": "1"}
    result = {"type": "tool_result", "tool_id": "1", "error": {"type": "tool_not_registered"}}
    assert "approval_mode" in report("gemini", call, result)["denied"]
    stderr = "ERROR patch rejected: writing is blocked by read-only sandbox"
    assert "sandbox" in report("codex", stderr=stderr)["denied"]


def test_cursor_as_its_documentation_has_it():
    edit = {"editToolCall": {"args": {"path": "a"}, "result": {"rejected": {}}}, "toolCallId": "1"}
    got = report(
        "agent",
        {"type": "assistant", "message": says("First.")},
        {"type": "tool_call", "subtype": "started", "tool_call": edit},
        {"type": "tool_call", "subtype": "completed", "tool_call": edit},
        {"type": "assistant", "message": says("Last.")},
        {"type": "result", "result": "First.Last.", "usage": {"inputTokens": 7, "outputTokens": 2}},
        exit_code=0,
    )
    assert (got["summary"], got["tokens"], got["cost"], got["failed"]) == ("Last.", 9, None, False)
    assert "force = true" in got["denied"]
    assert report("agent", stderr="Error: You've hit your usage limit\n  Get more.\n")["refused"]


@pytest.mark.parametrize("status", [None, 400])
@pytest.mark.parametrize(
    ("members", "refused"),
    [
        ({"error": "account_on_hold"}, True),
        ({"error": "billing_error"}, True),
        ({"error": "cloud_credential_error"}, True),
        ({"error": "verification_required"}, True),
        ({"error": "invalid_request", "api_error": "org_disabled_credential"}, True),
        ({"error": "invalid_request"}, False),
    ],
)
def test_claudes_name_for_an_accounts_error_makes_it_a_refusal(members, status, refused):
    message = {"type": "assistant", "message": says("No."), "api_error_status": status, **members}
    assert report("claude", message, ENDINGS["claude"]("No."))["refused"] == refused


@pytest.mark.parametrize(
    ("error", "refused"),
    [
        ({"type": "provider.auth"}, True),
        ({"type": "provider.quota", "status": 400}, True),
        ({"type": "provider.transport"}, True),
        ({"type": "provider.unknown", "status": 503}, True),
        ({"type": "provider.invalid-request", "status": 400}, False),
        ({"type": "provider.content-filter"}, False),
    ],
)
def test_opencode_2_names_its_errors_and_a_refusal_is_free(error, refused):
    event = {"type": "error", "error": {"message": "No.", **error}}
    got = report("opencode", {"type": "step_start"}, event)
    assert (got["failed"], got["refused"], got["tokens"]) == (True, refused, 0 if refused else None)


def test_opencode_2_losing_its_own_server_at_the_time_limit_is_no_refusal():
    error = {
        "type": "unknown",
        "message": "Transport: ECONNRESET: The socket connection was closed",
    }
    got = report("opencode", {"type": "error", "error": error}, exit_code=None)
    assert (got["failed"], got["refused"]) == (True, False)


def test_a_refusal_after_a_tool_has_run_is_not_free():
    tool = recording("opencode2-edit").stdout.splitlines(keepends=True)[1]
    refusal = recording("opencode2-401")
    got = refusal._replace(stdout=tool + refusal.stdout).report()
    assert (got["refused"], got["tokens"]) == (True, None)


def test_opencode_denies_a_write_by_a_rule_or_to_a_subagent():
    state = {"status": "error", "error": "Permission denied: edit"}
    assert report("opencode", {"type": "tool_use", "part": {"tool": "patch", "state": state}})[
        "denied"
    ]
    assert report("opencode", stderr=recording("opencode2-denied").stderr.decode())["denied"]


@pytest.mark.parametrize(
    ("ending", "failed", "refused"),
    [
        ({"terminal_reason": "stop_hook_prevented"}, False, False),
        ({"terminal_reason": "hook_stopped"}, True, False),
        ({"terminal_reason": "blocking_limit"}, True, False),
        ({"terminal_reason": "five_hour_line_reached"}, True, True),
        ({"stop_reason": "max_tokens"}, True, False),
        ({"stop_reason": "model_context_window_exceeded"}, True, False),
        ({"stop_reason": "refusal"}, True, False),
    ],
)
def test_claude_may_call_an_early_end_a_success(ending, failed, refused):
    result = {"type": "result", "subtype": "success", "is_error": False, "result": "Half."}
    got = report("claude", result | ending, exit_code=0)
    assert (got["failed"], got["refused"], got["summary"]) == (failed, refused, "Half.")


@pytest.mark.parametrize("agent", ["opencode", "pi"])
def test_an_agent_that_goes_on_after_a_cut_has_not_failed(agent):
    stdout = recording(f"{agent}-length").stdout + recording(f"{agent}-edit").stdout
    assert not Recording(agent, stdout).report()["failed"]


def test_a_prompt_that_gemini_never_sends_has_failed():
    asked, ended = {"type": "message", "role": "user"}, {"type": "result", "status": "success"}
    assert "context" in report("gemini", asked, ended, exit_code=0)["reason"]


def test_a_crash_between_steps_keeps_its_own_reason():
    got = report("gemini", {"type": "tool_result"}, stderr="Out of memory")
    assert got["reason"] == "The agent exited with 1: Out of memory"
