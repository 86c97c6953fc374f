"""See and change the ledger of keyed tasks, which CURUPIRA_SDK_STATE names."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import datetime

from ..._base.clock import DAY, HOUR, MINUTE, now
from . import _options

_VIEWS = {
    "list": "Show tasks. A compound key is found by any of its parts.",
    "log": "Show each attempt. A KEY may also be the hash that the host prints.",
    "why": "Say why a task is not running, when it will, and what changes that.",
}
_CHANGES = {
    "retry": "Run tasks again. A host that is running under --watch takes them too.",
    "forget": "Remove tasks, as if their keys had never been seen.",
    "skip": "Mark tasks as skipped, so that they do not run.",
    "resume": "End waits and close breakers.",
    "reset-cursor": "Have a source read from its start again.",
}
_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, about in (_VIEWS | _CHANGES).items():
        action = actions.add_parser(name, help=about, description=about, allow_abbrev=False)
        action.set_defaults(parser=action)
        _options.add_ledger_filters(action, of_tasks=name != "reset-cursor")
        if name in _CHANGES:
            action.add_argument("--all", action="store_true", help="everything that matches")
        if name == "log":
            since = "only attempts since then: an age such as 30m, 12h, 1d or 2w, or a date"
            action.add_argument("--since", type=_since, default=0, metavar="WHEN", help=since)
        _options.add_format(action, "json")


def _since(text: str) -> float:
    if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return now() - float(age[1]) * _UNITS[age[2]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ArgumentTypeError(
            f"give an age such as 30m, 12h, 1d or 2w, or a date such as 2026-01-31, not {text!r}"
        ) from None


def run(args: Namespace) -> int:
    from ..operating import changes, listing, why

    wanted = _options.ledger_filter(args)
    if args.action == "list":
        listing.show(wanted, args.format)
    elif args.action == "log":
        listing.log(wanted, args.since, args.format)
    elif args.action == "why":
        why.why(wanted, args.format)
    else:
        changes.change(args.action, wanted, args.all, args.format)
    return 0
