"""What a poll round costs through the real `uvx`, set up as the publishing guide says."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from serving import EXTENSIONS, Entrant, race, write_round
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "plain"
version = "1.0.0"
dependencies = ["{requirement}"]
scripts = {{ plain = "plain:app.run" }}

[tool.uv]
cache-keys = [{{ file = "pyproject.toml" }}, {{ file = "plain.py" }}]
sources = {{ {source} }}
"""


@dataclass
class Launched(Entrant):
    """Each has tools of its own, since both SDKs have one name."""

    def start(self) -> dict:
        uvx = Path(find_uv_bin()).with_name("uvx")
        args = [uvx, "--offline", "--from", self.home / "project", "plain"]
        return {"args": args, "env": self._env()}

    def install(self, requirement: str, source: str = "") -> "Launched":
        project = self.home / "project"
        project.mkdir(parents=True)
        text = PROJECT.format(requirement=requirement, source=source)
        (project / "pyproject.toml").write_text(text)
        code = (EXTENSIONS / self.script).read_text()
        (project / "plain.py").write_text(code.removesuffix("app.run()\n"))
        install = [find_uv_bin(), "tool", "install", "--quiet", project]
        subprocess.run(install, env=self._env(), check=True)
        return self

    def _env(self) -> dict:
        # uvx passes over a tool that was installed with other options, so both get the same.
        folders = {"UV_TOOL_DIR": "tools", "UV_TOOL_BIN_DIR": "bin", "CURUPIRA_SDK_STATE": "state"}
        own = {name: str(self.home / folder) for name, folder in folders.items()}
        kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        return kept | own | {"UV_PYTHON": str(self.python)}


def measure(folder: Path, laps: int) -> dict[str, dict]:
    """The CPU time of uvx and the extension together, and its ratio to the first-party SDK's."""
    python = Path(sys.executable).resolve()
    incumbent, ours = (Launched(python, "plain.py", folder / f"uvx-{name}") for name in "ab")
    entrants = {
        "incumbent": incumbent.install("curupira-sdk==0.1.0"),
        "ours": ours.install("curupira-sdk", f"curupira-sdk = {{ path = '{ROOT}' }}"),
    }
    return race(entrants, write_round(folder, 1), 1, laps)
