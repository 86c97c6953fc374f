"""What each real agent is put through, and what its hook must then hear."""

import json
import os
import signal
import sys
import time
from contextlib import contextmanager

from curupira_sdk._agents.readers import REPORT_A_COST, WRITE_KEYS
from tests.support.world import World

from .model import LAST_WORDS, READ, WRITTEN, Model
from .setups import SETUPS

# Codex may print no event for a command that its sandbox stops. The others offer no such tool.
SILENT_WHEN_DENIED = {"codex", "gemini", "pi", "qwen"}
# `validate` refuses a profile that makes no choice about writing.
READ_ONLY = {
    "claude": ['permission_mode = "dontAsk"'],
    "codex": ['sandbox = "read-only"'],
    "copilot": ["allow_all_tools = false"],
    "gemini": ['approval_mode = "default"', "skip_trust = true"],
    "qwen": ['approval_mode = "default"'],
}
EXTENSION = """
import json, subprocess
from curupira_sdk import Attempt, Curupira

app = Curupira(name="real", version="1.0.0")

@app.trigger(key="title")
def items():
    yield {"title": "write made.txt"}

@app.on_finished(items)
def done(item: dict, attempt: Attempt):
    show = ["git", "-C", str(attempt.checkout), "show", f"{attempt.commit}:made.txt"]
    made = subprocess.run(show, capture_output=True, text=True).stdout
    with open("heard", "a") as file:
        print(json.dumps(vars(attempt) | {"made": made}, default=str), file=file)

app.run()
"""


@contextmanager
def stage(folder, program, *, may_write=True, settings=""):
    """A world whose agent is the real one, and the model that it talks to."""
    agent, world = program.name, World(folder, outcomes=True)
    worktrees = world.home / ".curupira/workspaces/api.worktrees/a"
    with Model(lambda: next(worktrees.glob("*/.git")).with_name("made.txt")) as model:
        setup = SETUPS[agent](model.url, may_write)
        world.env |= setup.install(world.home, world.root / "tmp", model.url)
        (world.bin / "opencode").unlink()
        (world.bin / agent).symlink_to(program)
        (world.root / "extension.py").write_text(EXTENSION)
        automation = f'trigger_type = "ext/items"\n{settings}'
        world.configure([sys.executable, world.root / "extension.py"], {"a": automation})
        keys = WRITE_KEYS.get(agent, ()) if may_write else READ_ONLY.get(agent, ())
        profile = "\n".join([f'provider = "{agent}"', setup.profile, *keys])
        text = world.settings.read_text()
        world.settings.write_text(text.replace('provider = "opencode"', profile))
        yield world, model


def attempt_in(world, **wanted):
    """Run the host, and check the one attempt that this brings."""
    before = len(world.lines("heard"))
    done = world.run("run", timeout=300)
    heard = [json.loads(line) for line in world.lines("heard")[before:]]
    assert len(heard) == 1, f"the hook heard {heard}, and the host said: {done.stderr}"
    assert heard[0] == heard[0] | wanted, f"wanted {wanted}, but the hook heard {heard[0]}"
    return heard[0]


def a_refusal_and_then_the_work(folder, program):
    with stage(folder, program) as (world, model):
        model.status = 401
        refused = attempt_in(world, outcome="failed", final=False, tokens=0, changed=False)
        assert "401" in refused["reason"] or "not valid" in refused["reason"], refused
        model.status = None
        world.advance(3600)
        done = attempt_in(world, outcome="succeeded", summary=LAST_WORDS, made="hello\n")
    if program.name != "copilot":
        assert (done["tokens"] or 0) >= 2 * (READ + WRITTEN), done
    assert bool(done["cost"]) == (program.name in REPORT_A_COST), done


def no_leave_to_write(folder, program):
    silent = program.name in SILENT_WHEN_DENIED
    settings = "task_must_change = true" if silent else ""
    with stage(folder, program, may_write=False, settings=settings) as (world, _):
        denied = attempt_in(world, outcome="failed", final=True, changed=False)
    if not silent:
        assert WRITE_KEYS.get(program.name, ["permission"])[0] in denied["reason"], denied


def cut_off_at_the_limit_on_tokens(folder, program):
    with stage(folder, program) as (world, model):
        model.cut_off = True
        cut_off = attempt_in(world, outcome="failed", made="hello\n")
    assert "token" in cut_off["reason"], cut_off


def work_without_a_last_word(folder, program):
    with stage(folder, program) as (world, model):
        model.words = ""
        attempt_in(world, outcome="succeeded", made="hello\n")


def ctrl_c_under_the_bare_host(folder, program):
    def interrupt(called):
        if called:
            os.killpg(host.pid, signal.SIGINT)
            time.sleep(10)

    with stage(folder, program) as (world, model):
        world.outcomes, model.error_for = False, interrupt
        world.finish(host := world.start("run"), timeout=300)
    assert [json.loads(line)["outcome"] for line in world.lines("heard")] == ["failed"]


def a_subagent_is_counted(folder, program):
    with stage(folder, program) as (world, model):
        model.delegates = True
        done = attempt_in(world, outcome="succeeded", made="hello\n")
    # OpenCode 1 also asks the model for a title, and keeps no record of that.
    assert done["tokens"] / (READ + WRITTEN) in (model.answers, model.answers - 1), done
    assert done["tokens"] >= 4 * (READ + WRITTEN), done


def a_resumed_conversation_is_counted_once(folder, program):
    with stage(folder, program) as (world, model):
        model.error_for = lambda called: 401 if called else None
        first = attempt_in(world, outcome="failed", final=False)
        del model.error_for
        world.advance(3600)
        before = model.answers
        second = attempt_in(world, outcome="succeeded")
    assert first["tokens"] >= READ + WRITTEN, first
    assert 0 < second["tokens"] <= (model.answers - before) * (READ + WRITTEN), second


SCENES = [
    a_refusal_and_then_the_work,
    no_leave_to_write,
    cut_off_at_the_limit_on_tokens,
    work_without_a_last_word,
    ctrl_c_under_the_bare_host,
    a_subagent_is_counted,
    a_resumed_conversation_is_counted_once,
]
ONLY_FOR = {
    # Those two keep no trace of a last message that was cut off.
    cut_off_at_the_limit_on_tokens: SETUPS.keys() - {"gemini", "qwen"},
    work_without_a_last_word: {"gemini"},  # the qwen of Node.js 20 calls that an error
    ctrl_c_under_the_bare_host: {"claude"},  # it exits with 0
    a_subagent_is_counted: {"claude", "kilo", "opencode"},
    a_resumed_conversation_is_counted_once: SETUPS.keys() - {"copilot"},
}
