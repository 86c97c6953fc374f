"""`make demo`: the harness and then the real host, on examples/hello."""

import subprocess
import sys
import tempfile

from tests.support.tools import ROOT
from tests.support.world import World

SCRIPT = "examples/hello/example_hello.py"
AUTOMATION = 'trigger_type = "ext/greetings"\ntask_retries = 1'
# Each run: what to say of it, how its agent exits, and how many tasks it must start.
RUNS = [
    ("a scratch home, task_retries = 1, and a fake agent that fails", 3, 1),
    ("two minutes later on the SDK's clock, with an agent that works", 0, 1),
    ("again: the task is finished", 0, 0),
]


def sdk(*words, **options):
    subprocess.run([sys.executable, "-m", "curupira_sdk", *words], check=True, **options)


if __name__ == "__main__":
    print(f"$ curupira-sdk conformance {SCRIPT} --hooks", flush=True)
    sdk("conformance", SCRIPT, "--hooks", cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        world = World(folder, outcomes=True)
        world.configure([sys.executable, ROOT / SCRIPT], {"greet": AUTOMATION}, prompt="${title}.")
        for remark, exit_code, expected in RUNS:
            before = len(world.prompts())
            world.agent(exit_code=exit_code)
            print(f"\n$ curupira-sdk host run  # {remark}")
            done = world.run("run")
            prompts = world.prompts()[before:]
            print(done.stdout + done.stderr, end="")
            print("The agent got:", *prompts or ["nothing"])
            if (done.returncode, len(prompts)) != (bool(exit_code), expected):
                sys.exit("The run did not go as the demo says.")
            if prompts:
                print("\n$ curupira-sdk tasks list", flush=True)
                sdk("tasks", "list", env=world.env)
            world.advance(120)
