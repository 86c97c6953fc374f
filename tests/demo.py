"""`make demo`: the harness and then the real host, on examples/hello."""

import subprocess
import sys
import tempfile

from tests.agents.recordings import recording
from tests.support.tools import ROOT
from tests.support.world import World

SCRIPT = "examples/hello/example_hello.py"
# Each run: what to say of it, the recording that its fake agent plays, and how many tasks it
# must start. Then the commands that follow it, each with its exit status and words that it prints.
RUNS = [
    (
        "a scratch home, and a fake agent that replays a real one whose key has expired",
        "opencode-401",
        1,
        [("status", 1, "The key is not valid.")],
    ),
    (
        "two minutes later on the SDK's clock the key works, and the task resumes with no retry",
        "opencode-edit",
        1,
        [("tasks output world", 0, "The mock has finished."), ("tasks log", 0, "$0.0")],
    ),
    ("again: the task is finished", "opencode-edit", 0, [("status", 0, "")]),
]


def sdk(command, status=0, words="", **options):
    print(f"\n$ curupira-sdk {command}", flush=True)
    argv = [sys.executable, "-m", "curupira_sdk", *command.split()]
    done = subprocess.run(argv, stdout=subprocess.PIPE, text=True, **options)
    print(done.stdout, end="")
    expect(done.returncode == status and words in " ".join(done.stdout.split()))


def expect(condition):
    if not condition:
        sys.exit("That did not go as the demo says.")


if __name__ == "__main__":
    sdk(f"conformance {SCRIPT} --hooks", cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        world = World(folder, outcomes=True)
        automations = {"greet": 'trigger_type = "ext/greetings"'}
        world.configure([sys.executable, ROOT / SCRIPT], automations, prompt="${title}.")
        for remark, name, starts, commands in RUNS:
            before, played = len(world.prompts()), recording(name)
            world.agent(stdout=played.stdout.decode(), exit_code=played.exit_code)
            print(f"\n$ curupira-sdk host run  # {remark}")
            done = world.run("run")
            prompts = world.prompts()[before:]
            print(done.stdout + done.stderr, end="")
            print("The agent got:", *prompts or ["nothing"])
            expect((done.returncode, len(prompts)) == (played.exit_code, starts))
            for command in commands:
                sdk(*command, env=world.env)
            world.advance(120)
