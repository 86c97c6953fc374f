"""Each run is charged what it used: with its subagents, and without its conversation's past."""

import json
import sqlite3
from contextlib import closing

import pytest

from curupira_sdk._agents.readers.reader import Reader

from .recordings import recording

STEP, PRICE = 1050, 0.00375  # the tokens and the cost of one answer of the mock model's


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "a [home]?"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_DATA_HOME", "OPENCODE_DB", "KILO_DB", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    return home


def figures(run, meanwhile=lambda: None):
    reader = Reader(run.agent, run.arguments)
    meanwhile()
    reader.feed(run.stdout)
    report = reader.report(run.exit_code)
    return report["tokens"], report["cost"], report["cost_is_partial"]


def store(path, *sessions, table="session", price=PRICE):
    """Write OpenCode's rows. Each session is its id, its parent's, and its number of steps."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kinds = "input", "output", "reasoning", "cache_read", "cache_write"
    tokens = ", ".join(f"tokens_{kind}" for kind in kinds)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            f"CREATE TABLE IF NOT EXISTS {table} (id PRIMARY KEY, parent_id, cost, {tokens})"
        )
        for name, parent, steps in sessions:
            row = name, parent, steps * price, *(steps * n for n in (700, 40, 10, 200, 100))
            database.execute(f"REPLACE INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("claude-resumed", (STEP, 0.005, False)),
        ("claude-subagent", (5 * STEP, 0.025, False)),
        ("codex-resumed", (None, None, False)),
        ("qwen-resumed", (STEP, None, False)),
        ("kilo-subagent", (2 * STEP, 2 * PRICE, True)),
        ("opencode-subagent", (2 * STEP, 2 * PRICE, True)),
        ("opencode2-subagent", (2 * STEP, 2 * PRICE, True)),
    ],
)
def test_from_the_output_alone(name, wanted):
    assert figures(recording(name)) == wanted


def test_the_results_of_a_resumed_claude_add_up():
    run = recording("claude-subagent")._replace(arguments=("--resume", "earlier"))
    assert figures(run) == (5 * STEP, 0.025, False)


def test_a_claude_that_does_not_say_what_is_new_is_charged_its_share():
    run = recording("claude-resumed")
    run = run._replace(stdout=run.stdout.replace(b"model_usage_since_last_result", b"other"))
    assert figures(run) == (STEP, 0.005, True)


@pytest.mark.parametrize("exit_code", [None, -9])
def test_the_cost_of_an_agent_that_was_killed_is_a_lower_bound(exit_code):
    assert figures(recording("pi-edit")._replace(exit_code=exit_code))[1:] == (2 * PRICE, True)


def test_a_step_without_a_price_makes_the_cost_a_lower_bound():
    run = recording("opencode-edit")
    run = run._replace(stdout=run.stdout.replace(b"0.00375", b"0", 1))
    assert figures(run) == (2 * STEP, PRICE, True)


@pytest.mark.parametrize(
    ("agent", "table"), [("kilo", "session"), ("opencode", "session"), ("opencode2", "session_v2")]
)
def test_subagents_are_counted_from_the_agents_database(home, agent, table):
    run = recording(f"{agent}-subagent")
    own, path = run.report()["session"], home / f".local/share/{run.agent}/{run.agent}.db"
    family = (own, None, 2), ("child", own, 2), ("grandchild", "child", 4)
    store(path, ("stranger", None, 9), *family, table=table)
    assert figures(run) == (8 * STEP, 0.03, agent == "opencode")  # which records no title's cost
    store(path, family[2], table=table, price=0)
    assert figures(run) == (8 * STEP, 0.015, True)


def test_the_subagents_of_an_earlier_run_are_not_counted_again(home, monkeypatch):
    monkeypatch.setenv("KILO_DB", str(path := home / "elsewhere.db"))
    run = recording("kilo-subagent")._replace(arguments=("run", "--session", "own"))
    store(path, ("own", None, 5), ("old", "own", 7))
    got = figures(run, lambda: store(path, ("own", None, 7), ("new", "own", 2)))
    assert got == (4 * STEP, 0.015, False)


@pytest.mark.parametrize("trouble", ["damaged", "other session", "behind", "no subagent"])
def test_a_database_that_tells_no_more_leaves_a_lower_bound(home, trouble):
    run, path = recording("kilo-subagent"), home / ".local/share/kilo/kilo.db"
    session = "other" if trouble == "other session" else run.report()["session"]
    store(path, (session, None, 1 if trouble == "behind" else 2))
    if trouble == "damaged":
        path.write_text("This is no database.")
    assert figures(run) == (2 * STEP, 2 * PRICE, True)


@pytest.mark.parametrize("name", ["codex-resumed", "codex-edit-then-429"])
def test_codex_is_charged_what_its_record_gains(home, name):
    run = recording(name)._replace(arguments=("exec", "resume", "own"))
    path = home / ".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-own.jsonl"
    path.parent.mkdir(parents=True)

    def count(steps):
        usage = {"input_tokens": 1000 * steps, "output_tokens": 50 * steps}
        with path.open("a") as file:
            for info in ({"total_token_usage": usage}, None):
                print(json.dumps({"payload": {"type": "token_count", "info": info}}), file=file)

    count(2)
    assert figures(run, lambda: count(3)) == (STEP, None, False)
    assert figures(run, lambda: (path.unlink(), path.mkdir())) == (None, None, False)
