"""Endings that an agent's exit status and its last event do not tell apart."""

import json

import pytest

from .recordings import recording

NOTHING = {"type": "gemini", "content": [], "tokens": {"total": 1050}}
A_TOOL = {"type": "gemini", "content": "", "tokens": {"total": 1050}, "toolCalls": [{}]}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "a [home]?"))
    for name in ("COPILOT_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    return home


def write(path, *events):
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(one, separators=(",", ":")) + "\n" for one in events))


def without(run, *marks):
    lines = [x for x in run.stdout.splitlines(True) if not any(map(x.__contains__, marks))]
    return run._replace(stdout=b"".join(lines))


def test_a_qwen_whose_model_says_nothing_has_succeeded():
    assert not recording("qwen-silent").report()["failed"]


def test_a_prompt_that_qwen_never_sends_has_failed():
    assert "context" in without(recording("qwen-full"), b"tool_use").report()["reason"]


@pytest.mark.parametrize(
    ("messages", "is_asked", "failed"),
    [
        ([A_TOOL, NOTHING], True, False),
        ([NOTHING, A_TOOL], True, True),
        ([A_TOOL, NOTHING | {"tokens": None}], True, True),
        ([A_TOOL, NOTHING], False, True),
    ],
)
def test_geminis_record_tells_silence_from_a_full_context(home, messages, is_asked, failed):
    run = recording("gemini-full")
    name = f"session-2026-01-02T03-04-{run.report()['session'][:8]}.jsonl"
    write(home / ".gemini/tmp/project/chats" / name, *messages, {"$set": {}})
    assert (run if is_asked else without(run, b'"tool_id"')).report()["failed"] == failed


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ([("agent", "length")], "token"),
        ([("agent", "content_filter")], "blocked"),
        ([("agent", "length"), ("agent", "stop")], None),
        ([("agent", "stop"), ("subagent", "length")], None),
    ],
)
def test_copilots_record_tells_how_its_last_message_ended(home, calls, cause):
    run = recording("copilot-edit")
    usages = [{"interactionType": f"conversation-{by}", "finishReason": why} for by, why in calls]
    path = home / ".copilot/session-state" / run.report()["session"] / "events.jsonl"
    write(path, *({"type": "session.usage_record", "data": {"usage": one}} for one in usages))
    report = run.report()
    assert cause in report["reason"] if cause else not report["failed"]
