"""The arguments that several commands share."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from ..._base.rules import DEFAULT_TIMEOUT
from ..._display.text import UsageError

TYPE_CHECKING = False  # `wrap` starts for every round, and would pay for `typing`
if TYPE_CHECKING:
    from ..._host.plugins import Plugin
    from ..operating.selection import Filter


def add_target(parser: ArgumentParser) -> None:
    parser.add_argument(
        "target",
        nargs="?",
        metavar="TARGET",
        help="an executable, a .py or .js file, a project folder or a settings.toml; "
        "or end with -- COMMAND ARGS...",
    )
    parser.add_argument(
        "--settings",
        metavar="FILE",
        help="the host's settings.toml; a TARGET then runs in place of its [plugins.x]",
    )
    parser.add_argument("--plugin", metavar="ALIAS", help="which [plugins.x] of the settings")
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help=f"how long to wait for each reply (default {DEFAULT_TIMEOUT:g})",
    )


def add_trigger(parser: ArgumentParser, about: str) -> None:
    parser.add_argument("trigger", nargs="?", metavar="TRIGGER", help=about)
    parser.set_defaults(trigger_is_positional=True)


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting; VALUE is TOML, or else plain text. Repeat it for more",
    )
    parser.add_argument("--prompt", metavar="TEMPLATE", help="the automation's prompt")


def add_format(parser: ArgumentParser, *others: str) -> None:
    parser.add_argument(
        "--format", choices=["text", *others], default="text", help="how to print (default text)"
    )


def add_ledger_filters(parser: ArgumentParser, *, of_tasks: bool = True) -> None:
    from ..._rules.row import QUEUED, STATES

    parser.set_defaults(keys=[], state=None, stranded=False, since=0, outcome=None, is_strict=False)
    if of_tasks:
        parser.add_argument("keys", nargs="*", metavar="KEY", help="only these keys")
    parser.add_argument("--extension", metavar="NAME", help="only this extension's")
    parser.add_argument("--trigger", metavar="NAME", help="only this trigger's")
    parser.add_argument(
        "--scope", help="only this automation's: its name, its task_scope, or its scope's id"
    )
    if of_tasks:
        parser.add_argument("--state", choices=[*STATES, QUEUED], help="only those in this state")


def ledger_filter(args: Namespace) -> Filter:
    from ..operating.selection import Filter

    return Filter(**{name: getattr(args, name) for name in Filter.__dataclass_fields__})


def add_max_age(parser: ArgumentParser) -> None:
    about = "it is a problem if a host with no agent at work has had no round for this long"
    parser.add_argument("--max-age", type=age, metavar="AGE", help=f"{about}, such as 30m or 1d")


def age(text: str) -> float:
    """In seconds."""
    import re

    units = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower())):
        raise ArgumentTypeError(f"give a length of time such as 30s, 30m, 12h or 2w, not {text!r}")
    return float(found[1]) * units[found[2]]


def plugins(args: Namespace) -> list[Plugin]:
    from pathlib import Path

    from ..._host.targets import find_plugins

    # When something else names the extension, a lone positional is the TRIGGER.
    is_lone = "trigger_is_positional" in args and args.target and args.trigger is None
    if is_lone and (args.command or (args.settings and not Path(args.target).exists())):
        args.target, args.trigger = None, args.target
    return find_plugins(args.target, args.command, args.settings, args.plugin)


def refuse_terminal(fix: str) -> None:
    """A command that serves on stdio would wait there in silence."""
    if sys.stdin.isatty():
        raise UsageError(f"this command talks to a program, not to a terminal. {fix}")


def seconds(text: str) -> float:
    try:
        if 0 < float(text) <= 86400:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"give a number of seconds above 0 and up to a day, not {text!r}")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"give a whole number above 0, not {text!r}")
    return int(text)
