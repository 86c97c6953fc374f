"""`make agents`: real agents under the real host and the launcher, against a mock model.

    python -m tests.real_agents [AGENT ...]

It installs the agents from npm. Then it moves into a network namespace that has nothing but
loopback, with an empty environment, so it needs Linux.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.support.tools import ROOT

from .scenes import ONLY_FOR, SCENES
from .setups import OLDER, PACKAGES, SETUPS

FOLDER = ROOT / ".tools" / "agents"
APART = "--apart"


@cache
def packages():
    if not shutil.which("node"):
        sys.exit("The agents need Node.js 20 or later on PATH.")
    version = subprocess.check_output(["node", "--version"], text=True).lstrip("v").split(".")
    return PACKAGES if (int(version[0]), int(version[1])) >= (22, 19) else OLDER


def program(agent):
    folder = FOLDER / packages()[agent].replace("/", "-")
    return folder / "node_modules" / ".bin" / agent.removesuffix("2")


def install(agent):
    if not program(agent).exists():
        print(f"Installing {packages()[agent]}", flush=True)
        options = ["--no-audit", "--no-fund", "--no-package-lock", "--engine-strict"]
        prefix = program(agent).parents[2]
        if subprocess.run(
            ["npm", "install", *options, "--prefix", prefix, packages()[agent]]
        ).returncode:
            sys.exit(f"npm could not install {agent}. Name the others: make agents AGENTS='...'")


def without_network(agents):
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    apart = ["unshare", "--net", *user, *shell, "env", "-i", f"PATH={os.environ['PATH']}"]
    if subprocess.run([*apart, "true"]).returncode:
        sys.exit("No network namespace can be made here, and no agent is run without one.")
    again = [sys.executable, "-m", __package__, APART, *agents]
    return subprocess.run([*apart, *again], cwd=ROOT).returncode


def play(agents):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("A real agent runs only where loopback is the one network.")
    failures = 0
    for agent in agents:
        for scene in SCENES:
            if program(agent).name not in ONLY_FOR.get(scene, SETUPS):
                continue
            with tempfile.TemporaryDirectory() as folder:
                try:
                    scene(Path(folder), program(agent))
                    verdict = "ok"
                except (AssertionError, subprocess.TimeoutExpired) as error:
                    verdict, failures = f"FAILED: {error}", failures + 1
            print(f"{packages()[agent]}: {scene.__name__.replace('_', ' ')}: {verdict}", flush=True)
    return int(failures > 0)


def main(words):
    if words[:1] == [APART]:
        return play(words[1:])
    if packages() is OLDER:
        print("With Node.js before 22.19, qwen is an older one and pi is left out.", flush=True)
    if unknown := set(words) - set(packages()):
        sys.exit(f"Cannot run {', '.join(sorted(unknown))}. Choose from {', '.join(packages())}.")
    agents = words or list(packages())
    for agent in agents:
        install(agent)
    return without_network(agents)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
