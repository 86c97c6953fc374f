"""The `curupira-sdk` command. Each module declares one command's arguments, and only the one that
runs is imported: some commands start once for each of the host's processes."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from ... import __version__
from ..._base.faults import LedgerError
from ..._display.text import UsageError, defused, printable

# In the order of the help. Each is the module of that name here, but for `try`.
_COMMANDS = (
    "new",
    "inspect",
    "try",
    "conformance",
    "record",
    "wrap",
    "manifest",
    "host",
    "status",
    "tasks",
    "ledger",
    "monitor",
    "mcp",
)


def build_parser(names: Sequence[str] = _COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "curupira-sdk", description="Make and check Curupira extensions.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"curupira-sdk {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in names:
        module = import_module(".try_" if name == "try" else f".{name}", __name__)
        about = module.__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        command.set_defaults(run=module.run, parser=command)
        module.configure(command)
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    parser = build_parser(words[:1] if words and words[0] in _COMMANDS else _COMMANDS)
    if words[:1] == ["host"] and words[1:] not in (["-h"], ["--help"]):
        args = parser.parse_args(words[:1])
        args.args = words[1:]  # argparse would take a leading --config for ours
        return args
    command: list[str] = []
    if "--" in words and words[0] not in ("manifest", "status", "tasks", "new"):
        words, command = words[: words.index("--")], words[words.index("--") + 1 :]
    args, extra = parser.parse_known_args(words)
    if "run" not in args:
        return args
    if "target" in args:  # before Python 3.13 argparse drops positionals that follow an option
        args = args.parser.parse_intermixed_args(words[1:])
    elif extra:
        args.parser.error(f"unrecognized arguments: {' '.join(extra)}")
    args.command = command
    return args


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(list(sys.argv[1:] if argv is None else argv))
    if "run" not in args:
        build_parser().print_help(sys.stderr)
        return 2
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    # Extensions run in sessions of their own, so any way of ending must unwind to kill them.
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    try:
        return int(args.run(args))
    except (UsageError, LedgerError) as error:
        print(defused(f"{args.parser.prog}: {printable(str(error))}"), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
