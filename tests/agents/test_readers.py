"""Each agent's reader, on what the agent really printed."""

import pytest

from curupira_sdk._agents.readers import WRITE_KEYS

from .recordings import NAMES, recording

LAST_WORDS = "The mock has finished."


def named(*endings):
    return [name for name in NAMES if name.removesuffix("-old").endswith(endings)]


@pytest.mark.parametrize(
    ("agent", "tokens", "cost"),
    [
        ("claude", 2100, 0.01),
        ("codex", 2100, None),
        ("copilot", None, None),
        ("gemini", 2100, None),
        ("kilo", 2100, 0.0075),
        ("opencode", 2100, 0.0075),
        ("pi", 2100, 0.0075),
        ("qwen", 2100, None),
    ],
)
def test_a_success_gives_the_last_message_and_the_totals(agent, tokens, cost):
    assert recording(f"{agent}-edit").report() == {
        "summary": LAST_WORDS,
        "reason": None,
        "cost": cost,
        "tokens": tokens,
        "failed": False,
        "refused": False,
        "denied": None,
        "unread": 0,
    }


@pytest.mark.parametrize("name", named("401", "429", "500", "unreachable"))
def test_a_refusal_is_known_whatever_the_exit_status(name):
    report = recording(name).report()
    assert (report["failed"], report["refused"]) == (True, True)
    assert (report["summary"], report["tokens"]) == (None, 0)
    assert report["reason"]


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "kilo", "opencode"])
def test_a_denied_write_names_what_would_allow_it(agent):
    report = recording(f"{agent}-denied").report()
    assert WRITE_KEYS.get(agent, ["its own permission settings"])[0] in report["denied"]
    assert not report["refused"]
