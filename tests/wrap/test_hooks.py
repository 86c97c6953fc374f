"""Behind `wrap`, hooks get the attempt, and can wait, skip and fail."""

import json
import sys

import pytest
from jsonschema import Draft202012Validator

from curupira_sdk import Attempt
from curupira_sdk._triggers.relay import attempt_text, read_attempt
from tests.support.tools import ROOT, cli, write_extension
from tests.wrap.test_wrap import HOST_KEYS, KEYED, Wrapped, ids, in_a_poll

ONE = HOST_KEYS | KEYED | {"count": 1}
NOTING = """
def before(method, _):
    if method.startswith("trigger/") and (text := os.environ.get("CURUPIRA_SDK_ATTEMPT")):
        print(text, file=open("attempts", "a"))
        outcome = json.loads(text)["outcome"]
        %s
"""


def attempts(folder):
    return [json.loads(line) for line in (folder / "attempts").read_text().splitlines()]


def state():
    (task,) = json.loads(cli("tasks", "list", "--format", "json").stdout)
    return task["state"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "outcomes"),
    [
        ('task_key = "id"', ["succeeded", "failed"]),
        ("", ["succeeded", "failed"]),
        ('checkout = "main"', ["succeeded", "failed"]),
    ],
    ids=["keyed", "plain", "shared checkout"],
)
def test_under_the_launcher_a_hook_hears_how_its_agent_ended(policy, outcomes, world):
    argv = Wrapped(world.root, NOTING % "pass").argv
    world.configure(
        [sys.executable, *argv], {"a": f'trigger_type = "ext/items"\ncount = 2\n{policy}'}
    )
    world.agent(shell='[ "$1" = "Do t0" ] || exit 3')
    world.outcomes = True
    done = world.run("run", timeout=300)
    seen = attempts(world.root)
    assert [one["outcome"] for one in seen] == [None, outcomes[0], None, outcomes[1]], done.stderr
    assert seen[-1]["exit_code"] == (3 if "failed" in outcomes else None)
    schema = json.loads((ROOT / "protocol/schemas/wrap-attempt.json").read_bytes())
    for one in seen:
        Draft202012Validator(schema).validate(one)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["poll", "hook"])
def test_a_wait_lasts_as_long_as_it_asks(where, tmp_path):
    wait = "raise Refuse(-32029, {'seconds': '600'})"
    wrapped = Wrapped(tmp_path, in_a_poll(wait) if where == "poll" else NOTING % wait)
    table = ONE | {"name": "bad"}
    for item in wrapped.round(table):
        assert wrapped.hook("Started", item)
    wrapped = Wrapped(tmp_path)
    later = [
        wrapped.step(lambda child: child.round(table), _CURUPIRA_SDK_CLOCK=at)
        for at in ("300", "700")
    ]
    assert list(map(ids, later)) == [[], ["0"]]


@pytest.mark.slow
def test_a_skipped_task_rests(tmp_path):
    wrapped = Wrapped(tmp_path, NOTING % "raise Refuse(-32030)")
    (item,) = wrapped.round(ONE)
    assert "no can do" in wrapped.hook("Started", item)
    assert state() == "skipped"


@pytest.mark.slow
def test_a_hook_that_fails_the_attempt_is_called_again_with_that(tmp_path):
    wrapped = Wrapped(tmp_path, NOTING % "if outcome == 'unknown': raise Refuse(-32031)")
    wrapped.run(*wrapped.round(ONE))
    seen = [(one["outcome"], one["reason"]) for one in attempts(tmp_path)]
    assert seen == [(None, None), ("unknown", None), ("failed", "no can do")]
    assert state() == "failed"


@pytest.mark.slow
def test_an_inner_on_this_sdk_gets_wraps_attempt_and_is_heard(tmp_path):
    source = """
        app.trigger(alias="items")(lambda: [{"id": 1}])

        @app.on_finished("items")
        async def finished(item, attempt: Attempt):
            print(attempt.outcome, attempt.reason, attempt.started.tzname(), file=open("seen", "a"))
            if attempt.outcome != "failed":
                raise Failed("no tests")
    """
    wrapped = Wrapped(tmp_path, command=[sys.executable, write_extension(tmp_path, source)])
    wrapped.run(*wrapped.round(HOST_KEYS | KEYED))
    assert (tmp_path / "seen").read_text() == "unknown None UTC\nfailed no tests UTC\n"


def test_any_attempt_fits_in_a_variable():
    attempt = Attempt(summary="ação\0\ud83d", reason="x" * 200_000)
    text = attempt_text(attempt)
    assert "\0" not in text and len(text) < 10_000
    assert read_attempt(text).summary == "ação\0\ufffd"


def test_a_variable_that_wrap_inherits_is_not_passed_on(tmp_path):
    wrapped = Wrapped(tmp_path, NOTING % "pass")
    wrapped.step(lambda child: child.hook("Finished", {"id": "1"}), CURUPIRA_SDK_ATTEMPT="{}")
    assert wrapped.received("trigger/onFinished") and not (tmp_path / "attempts").exists()


@pytest.mark.parametrize("policy", [{}, KEYED], ids=["plain", "keyed"])
def test_a_misspelt_name_in_the_prompt_is_logged_once(policy, tmp_path):
    wrapped = Wrapped(tmp_path, "FIELDS = []")
    assert len(wrapped.round(HOST_KEYS | policy | {"prompt": "${titel}"})) == 3
    assert wrapped.stderr.count("raw/items: an item has no field 'titel'") == 1
