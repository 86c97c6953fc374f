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
