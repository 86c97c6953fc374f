"""Each agent's reader, on what the agent really printed."""

import re
from unittest.mock import ANY

import pytest

from curupira_sdk._agents.readers import EXIT_WITH_0_WHEN_REFUSED, REPORT_A_COST, WRITE_KEYS

from .recordings import CUT_OFF, NAMES, recording

LAST_WORDS = "The mock has finished."


def named(pattern):
    """The recordings of any agent to which this happened."""
    return [name for name in NAMES if re.fullmatch(rf"\w+-({pattern})(-old)?", name)]


@pytest.mark.parametrize(
    ("agent", "tokens", "cost"),
    [
        ("claude", 2100, 0.01),
        ("codex", 2100, None),
        ("copilot", None, None),
        ("gemini", 2100, None),
        ("kilo", 2100, 0.0075),
        ("opencode", 2100, 0.0075),
        ("opencode2", 2100, 0.0075),
        ("pi", 2100, 0.0075),
        ("qwen", 2100, None),
    ],
)
def test_a_success_gives_the_last_message_and_the_totals(agent, tokens, cost):
    assert recording(f"{agent}-edit").report() == {
        "session": ANY,
        "summary": LAST_WORDS,
        "reason": None,
        "cost": cost,
        "cost_is_partial": False,
        "tokens": tokens,
        "failed": False,
        "refused": False,
        "denied": None,
        "unread": 0,
    }


@pytest.mark.parametrize("name", named("40[123]|429|500|529|unreachable|resumed-401|disabled"))
def test_a_refusal_is_known_whatever_the_exit_status(name):
    report = recording(name).report()
    assert (report["failed"], report["refused"]) == (True, True)
    assert (report["summary"], report["tokens"]) == (None, 0)
    assert report["reason"]
    assert not report["cost"]


@pytest.mark.parametrize("name", named(r"edit-then-\d+"))
def test_a_refusal_after_work_has_used_tokens(name):
    report = recording(name).report()
    assert report["refused"]
    assert report["tokens"] == (None if name.startswith("codex") else 1050)


@pytest.mark.parametrize("name", named("400|max-turns|untrusted|refuses-argv"))
def test_too_long_a_prompt_and_other_failures_are_no_refusal(name):
    report = recording(name).report()
    assert not report["refused"]
    assert re.search("too long|context window|turns|trusted|Unknown option", report["reason"])


@pytest.mark.parametrize("name", named("recovered"))
def test_an_error_that_the_agent_got_over_is_forgotten(name):
    untroubled = recording(name.replace("recovered", "edit")).report()
    assert recording(name).report() == untroubled | {"session": ANY}


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "kilo", "opencode", "opencode2"])
def test_a_denied_write_names_what_would_allow_it(agent):
    report = recording(f"{agent}-denied").report()
    assert WRITE_KEYS.get(agent, ["its own permission settings"])[0] in report["denied"]
    assert not report["refused"]


@pytest.mark.parametrize("name", sorted({*named("length|full|loop"), *CUT_OFF}))
def test_an_agent_that_was_cut_off_has_failed_whatever_its_exit_status(name):
    report = recording(name)._replace(exit_code=0).report()
    assert (report["failed"], report["refused"]) == (True, False)
    cause = {"length": "token", "full": "context", "loop": "Loop", "denied": "permission"}
    assert cause[name.partition("-")[2]] in report["reason"]


def test_what_validation_knows_of_the_agents_is_what_they_did():
    edits, refusals = map(recording, named("edit")), map(recording, named("401"))
    assert {run.agent for run in edits if run.report()["cost"]} == REPORT_A_COST
    assert {run.agent for run in refusals if run.exit_code == 0} == EXIT_WITH_0_WHEN_REFUSED
