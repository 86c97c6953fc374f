"""Finding a program, starting it, and printing a command."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from subprocess import Popen

WINDOWS = sys.platform == "win32"

_BATCH = (".bat", ".cmd")
_PROGRAMS = (".com", ".exe", *_BATCH)
_LIVE_IN_POWERSHELL = frozenset("$`\u201c\u201d\u201e")  # even between quotes


def find_program(name: str, path: str | None = None) -> str | None:
    """The program's file, from `path` or else PATH, or None. On Windows `npx` is `npx.cmd`."""
    if not WINDOWS:
        import shutil

        return shutil.which(name, path=path)
    # There `shutil.which` looks in the current folder first, and its rules differ by version.
    listed = (os.environ.get("PATH", "") if path is None else path).split(os.pathsep)
    folders = [""] if os.path.dirname(name) else [one.strip('"') for one in listed if one]
    endings = [""] if name.lower().endswith(_PROGRAMS) else _PROGRAMS
    files = (os.path.join(folder, name + ending) for folder in folders for ending in endings)
    return next((os.path.abspath(file) for file in files if os.path.isfile(file)), None)


def command_line(argv: Sequence[str], env: Mapping[str, str] | None = None) -> list[str] | str:
    """What to give `subprocess` in place of `argv`, so that it starts on every system.

    On Windows this finds a `.cmd` program such as `npx`, and keeps `cmd.exe`, which runs it, from
    reading anything in the arguments as a command or a variable. Elsewhere it changes nothing.

    Args:
        argv: The program and its arguments.
        env: The environment that the program will get, if it is not this process's.

    Raises:
        ValueError: An argument of a `.cmd` program has a line break, which `cmd.exe` cannot pass.
    """
    if not WINDOWS:
        return list(argv)
    name, *arguments = map(os.fspath, argv)
    program = find_program(name, (env or os.environ).get("PATH")) or name
    if not program.lower().rstrip(". ").endswith(_BATCH):
        return [program, *arguments]
    if any("\n" in word or "\r" in word for word in arguments):
        raise ValueError(f"{program} is a batch file, so no argument can have a line break")
    shell = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
    return f'"{shell}" /d /e:on /v:off /s /c "{" ".join(map(_for_cmd, [program, *arguments]))}"'


def leave_to_run(process: Popen[bytes], given: bytes) -> None:
    """Send it all its input, and never wait for it."""
    assert process.stdin
    process.returncode = 0  # or Python would warn that it still runs
    with process.stdin:
        process.stdin.write(given)


def quote_command(argv: Sequence[str]) -> str:
    """A command to print, which does the same when it is pasted into this system's shell."""
    if not WINDOWS:
        import shlex

        return shlex.join(argv)
    # A line break would end the command, and start another.
    words = [_for_cmd(word.replace("\r", "\\r").replace("\n", "\\n")) for word in argv]
    # No spelling of `$(...)` is text in both shells. `<nul` is harmless in `cmd.exe`, and makes
    # PowerShell refuse the whole line.
    for place, word in enumerate(words):
        if not _LIVE_IN_POWERSHELL.isdisjoint(word):
            words.insert(place, "<nul")
            break
    return " ".join(words)


def _for_cmd(word: str) -> str:
    """Quotes protect everything from `cmd.exe` but `%`, which has no escape. So each is followed by
    an empty slice of a variable, and no name can stand between two of them."""
    import re

    if re.fullmatch(r"[\w./:\\+-]+", word):
        return word
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)  # a backslash would escape the quote
    return '"' + word.replace('"', '""').replace("%", "%%cd:~,%") + '"'
