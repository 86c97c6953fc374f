"""See and change the ledger of keyed tasks, which CURUPIRA_SDK_STATE names."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from datetime import datetime

from ..._base.clock import now
from . import _options

_VIEWS = {
    "list": "Show tasks. A KEY may also be a part of one, or words of a title or link.",
    "log": "Show each attempt. A KEY may also be the hash that the host prints.",
    "output": "Show what a task's last agent printed, also while it works.",
    "diff": "Show all that a task's last agent changed, from the commit at which it began.",
    "why": "Say why a task is not running, when it will, and what changes that.",
}
_CHANGES = {
    "retry": "Run tasks again. A host that is running under --watch takes them too.",
    "forget": "Remove tasks, as if their keys had never been seen.",
    "skip": "Mark tasks as skipped, so that they do not run.",
    "cancel": "Stop tasks' agents, and have the tasks rest as cancelled.",
    "pause": "Start no task, for a while or until `tasks resume`. Agents at work go on.",
    "resume": "End pauses and waits, close breakers, and give undelivered work new tries.",
    "reset-cursor": "Have a source read from its start again.",
}
_OUTCOMES = ("succeeded", "failed", "refused", "cancelled", "interrupted", "unknown", "vetoed")


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, about in (_VIEWS | _CHANGES).items():
        action = actions.add_parser(name, help=about, description=about, allow_abbrev=False)
        action.set_defaults(parser=action)
        _options.add_ledger_filters(action, of_tasks=name not in ("pause", "reset-cursor"))
        action.set_defaults(all=False, seconds=None)
        if name == "pause":
            about = "how long, such as 30m, 1h or 2d (default: until `tasks resume`)"
            action.add_argument("--for", dest="seconds", type=_length, metavar="TIME", help=about)
        elif name in _CHANGES and name != "resume":
            action.add_argument("--all", action="store_true", help="everything that matches")
        if name in ("list", "log", "retry"):
            _add_attempt_filters(action, "attempts" if name == "log" else "those last attempted")
        if name in ("list", "skip"):
            stranded = "only those that no automation will offer"
            action.add_argument("--stranded", action="store_true", help=stranded)
        if name == "output":
            action.add_argument("--raw", action="store_true", help="the bytes, as they were kept")
        elif name == "diff":
            action.add_argument("--stat", action="store_true", help="only the files, and how much")
        else:
            _options.add_format(action, "json")


def _add_attempt_filters(parser: ArgumentParser, what: str) -> None:
    since = f"only {what} since then: an age such as 30m, 12h, 1d or 2w, or a date"
    parser.add_argument("--since", type=_since, default=0, metavar="WHEN", help=since)
    outcome = f"only {what} with this outcome"
    parser.add_argument("--outcome", choices=_OUTCOMES, help=outcome)


def _length(text: str) -> float:
    if not (seconds := _options.age(text)):
        raise ArgumentTypeError(f"give a length of time above 0, not {text!r}")
    return seconds


def _since(text: str) -> float:
    with suppress(ArgumentTypeError):
        return now() - _options.age(text)
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ArgumentTypeError(
            f"give an age such as 30m, 12h, 1d or 2w, or a date such as 2026-01-31, not {text!r}"
        ) from None


def run(args: Namespace) -> int:
    from ..operating import changes, listing, logs, why

    wanted = _options.ledger_filter(args)
    if args.action == "list":
        listing.show(wanted, args.format)
    elif args.action == "log":
        listing.log(wanted, args.format)
    elif args.action == "output":
        logs.show(wanted, raw=args.raw)
    elif args.action == "diff":
        logs.show_diff(wanted, stat=args.stat)
    elif args.action == "why":
        why.why(wanted, args.format)
    else:
        changes.change(args.action, wanted, args.all, args.seconds, args.format)
    return 0
