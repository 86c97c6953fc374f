"""An agent's log, as `tasks output` shows it."""

import json

import pytest

from curupira_sdk._tools.operating.transcript import readable

from .recordings import CUT_OFF, NAMES, recording


@pytest.fixture
def shown(tmp_path):
    def show(agent, *lines):
        log = tmp_path / f"20260101T000000-0a.v1.{agent}.log"
        log.write_bytes(
            b"\n".join(one if isinstance(one, bytes) else json.dumps(one).encode() for one in lines)
        )
        return list(readable(log))

    return show


def test_it_shows_tools_messages_and_totals_once(shown):
    assert shown("claude", recording("claude-denied").stdout) == [
        r'[tool] Write {"file_path": "/WORKTREE/made.txt", "content": "hello\n"}',
        "The mock has finished.",
        "[used] 2,100 tokens, $0.01",
        "[denied] Write",
    ]


@pytest.mark.parametrize("name", NAMES)
def test_it_holds_the_last_message_or_the_error(shown, name):
    run = recording(name)
    report, text = run.report(), "\n".join(shown(run.agent, run.stdout, run.stderr))
    assert (report["summary"] or "") in text
    assert not report["failed"] or name in CUT_OFF or report["reason"] in text


def test_the_pieces_of_a_message_are_joined(shown):
    pieces = ["It ", "is ", "is ", "done.\r\nBye."]
    events = [{"type": "message", "role": "assistant", "content": x, "delta": True} for x in pieces]
    assert shown("gemini", *events) == ["It is is done.", "Bye."]


def test_control_characters_stay_text(shown):
    said = {"type": "text", "part": {"text": "\x1b[2Ja\rb\ud800"}}
    tool = {"type": "tool_use", "part": {"tool": "\x07", "state": {"input": "\x9b"}}}
    assert shown("opencode", said, tool, b"\x1b]0;title\x07 \xff") == [
        r"\x1b[2Ja\rb\ud800",
        r'[tool] \x07 "\x9b"',
        "\\x1b]0;title\\x07 \ufffd",
    ]


def test_what_is_no_event_is_shown_as_it_is_but_cut(shown):
    assert shown("codex", b'{"cut": ', b'{"a": 1}', b"x" * 5000) == [
        '{"cut": ',
        '{"a": 1}',
        "x" * 2000 + "...",
    ]
    assert shown("unknown", b'{"type": "text"}') == ['{"type": "text"}']
