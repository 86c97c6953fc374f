"""The simulation of delivery passes, can fail, and allows what the manual says."""

import re
import subprocess
import sys
from itertools import chain, count, islice

import pytest

from tests.simulation import problems, progress, repeats
from tests.simulation.mutations import MUTATIONS
from tests.simulation.plan import choose
from tests.simulation.search import run, shrink
from tests.support.tools import ROOT

QUICK = sorted({*range(220), *(mutation.seed for mutation in MUTATIONS.values())})
ON_POSTGRESQL = [
    {"usage limit", "task_daily_cost", "tasks why"},
    {"broken check", "lock", "tasks cancel"},
    {"idle agents", "hook skips", "cursor"},
    {"killer item", "siege"},
    {"edit", "tasks pause", "mute agents"},
]


@pytest.fixture(autouse=True)
def untraced():
    """Measuring coverage doubles the cost of a seed, and the other tests must reach 90% alone."""
    tracer = sys.gettrace()
    sys.settrace(None)
    yield
    sys.settrace(tracer)


def assert_passes(seeds, postgres=None):
    for seed in seeds:
        if (result := run(choose(seed), postgres)).violation:
            pytest.fail(str(shrink(result, postgres)), pytrace=False)


@pytest.mark.slow
@pytest.mark.parametrize("share", range(6))
def test_no_seed_loses_starves_or_repeats_a_task(share):
    assert_passes(QUICK[share::6])


@pytest.mark.slow
@pytest.mark.parametrize("state", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    ("traits", "seeds"),
    [(traits, 1) for traits in ON_POSTGRESQL[:2]]
    + [pytest.param(traits, 10, marks=pytest.mark.matrix) for traits in ON_POSTGRESQL],
)
def test_nor_on_postgresql(state, traits, seeds):
    """Each seed costs many connections there, so these are seeds that have the most to store."""
    found = (seed for seed in count(len(QUICK)) if choose(seed).traits >= traits)
    assert_passes(islice(found, seeds), state)


def test_a_seed_always_does_the_same():
    one, other = (run(choose(1)) for _ in range(2))
    assert one.agents and one.trace == other.trace


@pytest.mark.slow
@pytest.mark.parametrize("name", MUTATIONS)
def test_the_quick_seeds_find_a_fault_that_is_put_into_the_sdk(name, monkeypatch):
    mutation = MUTATIONS[name]
    monkeypatch.setattr(mutation.owner, mutation.member, mutation.broken)
    plans = chain([choose(mutation.seed)], filter(mutation.suits, map(choose, range(3000))))
    results = (result for result in map(run, plans) if result.violation)
    seed = next((x.plan.seed for x in results if x.violation.rule == mutation.rule), None)
    assert seed is not None, "no seed finds it"
    assert seed in QUICK, f"the plans have changed: give this mutation the seed {seed}"


@pytest.mark.slow
def test_a_failing_seed_is_cut_down_and_printed():
    program = (
        "import sys; from curupira_sdk._rounds.intake import Intake;"
        "Intake._skip = lambda *_: None;"
        "from tests.simulation.__main__ import main; sys.exit(main())"
    )
    argv = [sys.executable, "-c", program, "--seeds", "20", "--jobs", "1"]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert re.search(r"^seed \d+: backlog: ", done.stdout, re.MULTILINE)
    assert "with: task_backlog\n" in done.stdout and "AN AGENT STARTS" in done.stdout


def test_the_manual_states_the_limits_that_the_simulation_allows():
    pages = (page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    (rest,) = filter(None, (page.partition("## Limits of the guarantee\n")[2] for page in pages))
    section = rest.partition("\n## ")[0]
    assert re.findall(r"^\| (.+?) \|", section, re.MULTILINE)[1:] == list(repeats.REASONS)
    words = " ".join(section.split())
    each, more = map(int, re.search(r"within (\d+)\*n\* \+ (\d+) rounds", words).groups())
    assert [progress.most_rounds(keys) for keys in (0, 10)] == [more, 10 * each + more]
    assert f"becomes a problem within {problems.HOURS_TO_NOTICE} hours" in words
