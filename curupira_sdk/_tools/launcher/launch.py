"""Put a stand-in for each installed agent first on PATH, and then become the host."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

import tomli

from ..._agents import notes, runs, watchers
from ..._base.redaction import DECLARATIONS
from ..._base.rules import HOST_VERSION, NOTES_VARIABLE, RUN_VARIABLE, STATE_VARIABLE, state_folder
from ..._base.secrecy import Secrets, notice
from ..._display.text import UsageError, printable
from ..ignored_keys import ignored_keys
from . import programs, stand_in
from .settings import Settings

AGENTS = ("opencode", "claude", "codex", "agent", "gemini", "copilot", "kilo", "pi", "qwen")
_STATE_DEPENDS_ON = (STATE_VARIABLE, "XDG_STATE_HOME", "HOME")
_COPIED = (
    *("_base/**/*.py", "errors.py", "framing.py", "_runtime/descendants.py"),
    *("_agents/**/*.py", "_tools/launcher/*.py"),
)
_LONGEST_SHEBANG = 127  # on older Linux
# For `env -S`, within double quotes. macOS splits a `#!` line at every space, quoted or not.
_ESCAPES = str.maketrans({" ": r"\_", "\t": r"\t", "\n": r"\n"} | {c: f"\\{c}" for c in '\\"$'})


def launch(args: list[str]) -> NoReturn:
    if sys.platform == "win32":
        raise UsageError(
            "the launcher cannot work on Windows, so nothing was started. Run `curupira` itself, "
            "whose own record gives each outcome, or run this under WSL."
        )
    search = [os.path.abspath(folder) for folder in os.get_exec_path()]
    host = programs.find("curupira", [*search, os.path.dirname(sys.executable)])
    if host is None:
        raise UsageError(
            "the host, `curupira`, is not on PATH. "
            f"Install it with `uv tool install curupira=={HOST_VERSION}`."
        )
    tested = _check_version(host)
    variables, settings = programs.inherited_environment(), Settings(args)
    for sentence in ignored_keys(settings.data):
        _warn(f"{settings.path}: {sentence}")
    roots = settings.worktree_roots()
    # From here on, look at the state as the extensions will.
    os.environ.update({k: v for k, v in settings.variables().items() if k in _STATE_DEPENDS_ON})
    state = os.path.abspath(state_folder())
    try:
        added = _prepare(state, search, settings, roots, tested=tested)
    except OSError as error:
        raise _unusable(state, error.strerror or str(error)) from None
    # Each extension names its own secrets, as it declares them.
    if own := Secrets({**os.environ, **settings.variables()}).withheld():
        print(printable(notice(own)), file=sys.stderr, flush=True)
    programs.become(host, args, variables | added)


def _check_version(host: str) -> bool:
    """Whether it is the tested version. Another still runs."""
    try:
        asked = subprocess.run(
            [host, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"the host, {host}, cannot be run ({error}). Install it again.") from None
    said = asked.stdout.decode(errors="replace").strip()
    if said.split()[-1:] == [HOST_VERSION]:
        return True
    _warn(
        f"this SDK was tested with curupira {HOST_VERSION}, but {host} says {said[:80]!r}. "
        "Where it starts an agent in another way, the outcome will be unknown."
    )
    return False


def _warn(warning: str) -> None:
    print(printable(f"curupira-sdk host: {warning}"), file=sys.stderr, flush=True)


def _prepare(
    state: str, search: list[str], settings: Settings, roots: list[str], *, tested: bool
) -> dict[str, str]:
    """Make the run's folder, and return the variables that the host needs."""
    if os.pathsep in state:
        raise _unusable(state, f"PATH cannot hold a name with {os.pathsep!r}")
    run, lock = _new_run(state)
    notes_folder, links = os.path.join(state, "notes"), os.path.join(run, "bin")
    notes.sweep(notes_folder)
    added = {NOTES_VARIABLE: notes_folder, RUN_VARIABLE: run}
    arguments = {"host": os.getpid(), "host_lock": lock, "search": search, "links": links}
    arguments |= {"hidden": list(added), "notes": notes_folder, "run": run}
    arguments |= {"settings": settings.path}
    Path(run, DECLARATIONS).touch(0o600)
    script = _write_script(run, arguments)

    os.mkdir(links)
    installed = [name for name in AGENTS if programs.find(name, search)]
    for name in installed:
        os.symlink(script, os.path.join(links, name))
    absent = [os.path.join(at, name) for name in AGENTS if name not in installed for at in search]
    unwatched = [path for path in absent if not os.path.isdir(path)]
    runs.describe(
        run, roots, unwatched, complete=tested, settings=settings.path, record=settings.database
    )
    if settings.watches and os.path.exists(settings.path):  # no round could clear a mistyped name
        watchers.mark(settings.path, run)
    return added | {"PATH": os.pathsep.join([links, *os.get_exec_path()])}


def _new_run(state: str) -> tuple[str, int]:
    """The folder of a new run, in place of those that are over, and the descriptor of its lock."""
    parent = os.path.join(state, "runs")
    os.makedirs(state, 0o700, exist_ok=True)
    os.makedirs(parent, 0o700, exist_ok=True)
    with open(os.path.join(state, "runs.lock"), "wb") as turn:
        os.lockf(turn.fileno(), os.F_LOCK, 0)  # or a run that is not locked yet would be removed
        for name in os.listdir(parent):
            if not runs.is_locked(os.path.join(parent, name, runs.ALIVE)):
                shutil.rmtree(os.path.join(parent, name), ignore_errors=True)
        run = tempfile.mkdtemp(prefix="", dir=parent)
        lock = os.open(os.path.join(run, runs.ALIVE), os.O_WRONLY | os.O_CREAT, 0o600)
        os.lockf(lock, os.F_LOCK, 0)
    os.set_inheritable(lock, True)  # the lock outlives `exec`, and children do not get it
    return run, lock


def _write_script(run: str, arguments: dict[str, object]) -> Path:
    package = Path(__file__).parents[2]
    for module in (module for pattern in _COPIED for module in package.glob(pattern)):
        copy = Path(run, "copied", module.relative_to(package))
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(module, copy)
    without_compiled = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(Path(tomli.__file__).parent, Path(run, "tomli"), ignore=without_compiled)
    code = (
        f"import sys\nsys.path.append({run!a})\n"
        f"from copied._tools.launcher.stand_in import StandIn\nStandIn(**{arguments!a}).main()\n"
    )
    script = Path(run, stand_in.NAME)
    script.write_bytes(_shebang() + code.encode())
    script.chmod(0o700)
    _try(script)
    return script


def _try(script: Path) -> None:
    """The host would pass over a stand-in that cannot run, as on a noexec mount, in silence.
    This first run also compiles the copies."""
    tried = subprocess.run([script], stdin=subprocess.DEVNULL, capture_output=True)
    if tried.returncode:
        raise OSError(tried.stderr.decode(errors="replace").strip())


def _shebang() -> bytes:
    """No shell comes between, since a shell changes the environment. The interpreter is the one
    behind any virtual environment, which `uvx` may remove while the host runs."""
    python = os.path.realpath(sys.executable)
    plain = os.fsencode(f"#!{python} -IS\n")
    if len(python.split()) == 1 and len(plain) <= _LONGEST_SHEBANG:
        return plain
    return os.fsencode(f'#!/usr/bin/env -S "{python.translate(_ESCAPES)}" -IS\n')


def _unusable(state: str, why: str) -> UsageError:
    return UsageError(
        f"the agents' stand-ins cannot be set up in {state} ({why}), so nothing was started. They "
        f"need a folder where programs may be written and run: move it with {STATE_VARIABLE} or, "
        "beside PostgreSQL, with XDG_STATE_HOME."
    )
