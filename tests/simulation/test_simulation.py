"""The simulation of delivery passes, can fail, and allows what the guide says."""

import re
import subprocess
import sys
from itertools import count, islice

import pytest

from curupira_sdk._agents import notes
from curupira_sdk._ledger import history, queue, rows
from curupira_sdk._rounds import gates, heirs, intake, placing, recovery
from curupira_sdk._rules import breaker, transitions
from tests.simulation import progress, safety
from tests.simulation.plan import choose
from tests.simulation.search import run, shrink
from tests.support.tools import ROOT


def assert_passes(seeds, postgres=None):
    for seed in seeds:
        if (result := run(choose(seed), postgres)).violation:
            pytest.fail(str(shrink(result, postgres)), pytrace=False)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 300, 50))
def test_no_seed_loses_starves_or_repeats_a_task(first):
    assert_passes(range(first, first + 50))


@pytest.mark.slow
@pytest.mark.parametrize("state", ["postgres"], indirect=True)
def test_nor_on_postgresql(state):
    assert_passes(range(300, 304), state)


def test_a_seed_always_does_the_same():
    one, other = (run(choose(1)) for _ in range(2))
    assert one.agents and one.trace == other.trace


def claim_briefly(*args, claim=transitions.claim, **options):
    return claim(*args[:-1], args[-1] / 10, **options)


def finish_with(more, finish=transitions.finish):
    return lambda *args, **options: finish(*args[:-1], args[-1] + more, **options)


def queue_all_but_one(store, scope, feed, entries, now, add=queue.add):
    add(store, scope, feed, entries[1:], now)


def gives(value):
    return lambda *_, **__: value


# What is broken in the SDK, the traits of the seeds to try, and the rule that must then fail.
MUTATIONS = {
    "a short lease": (transitions, "claim", claim_briefly, ["kill host"], "repeat"),
    "nothing is owed": (
        rows,
        "live",
        gives([]),
        ["on_started", "hiding hooks", "kill"],
        "progress",
    ),
    "a retry too many": (transitions, "finish", finish_with(1), ["expired login"], "repeat"),
    "no retries": (transitions, "finish", finish_with(-9), ["expired login"], "progress"),
    "no breaker": (breaker.Breaker, "waits", gives(False), ["expired login"], "breaker"),
    "no lock": (gates, "_is_held", gives(False), ["lock"], "lock"),
    "no daily limit": (history, "starts", gives([]), ["task_daily_limit"], "daily limit"),
    "a leaking queue": (queue, "add", queue_all_but_one, ["cursor"], "progress"),
    "no backlog": (intake.Intake, "_skip", gives(None), ["task_backlog"], "backlog"),
    "silent edits": (placing, "_announce", gives(None), ["edit"], "silence"),
    "any heir": (heirs, "inherits", gives(True), ["two projects", "kill host"], "automation"),
    "one try of a hook": (
        recovery,
        "_notify_again",
        gives(None),
        ["on_finished", "hook error"],
        "progress",
    ),
    "a guessed outcome": (
        notes,
        "read",
        gives(notes.Note("succeeded", 0)),
        ["expired login", "on_finished"],
        "outcome",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MUTATIONS)
def test_it_finds_a_fault_that_is_put_into_the_sdk(name, monkeypatch):
    owner, member, broken, traits, rule = MUTATIONS[name]
    monkeypatch.setattr(owner, member, broken)
    plans = (plan for plan in map(choose, count()) if plan.traits.issuperset(traits))
    found = (run(plan).violation for plan in islice(plans, 100))
    assert any(violation and violation.rule == rule for violation in found)


@pytest.mark.slow
def test_a_failing_seed_is_cut_down_and_printed():
    program = (
        "import sys; from curupira_sdk._ledger import history; history.starts = lambda *_: [];"
        "from tests.simulation.__main__ import main; sys.exit(main())"
    )
    argv = [sys.executable, "-c", program, "--seeds", "40", "--jobs", "1"]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert re.search(r"^seed \d+: daily limit: ", done.stdout, re.MULTILINE)
    assert "with: task_daily_limit\n" in done.stdout and "AN AGENT STARTS" in done.stdout


def test_the_guide_states_the_limits_that_the_simulation_allows():
    guide = (ROOT / "docs/guides/delivery.md").read_text(encoding="utf-8")
    section = guide.partition("## Limits of the guarantee")[2].partition("\n## ")[0]
    assert re.findall(r"^\| (.+?) \|", section, re.MULTILINE)[1:] == list(safety.REASONS)
    each, more = map(int, re.search(r"within (\d+)\*n\* \+ (\d+) rounds", section).groups())
    assert [progress.most_rounds(keys) for keys in (0, 10)] == [more, 10 * each + more]
