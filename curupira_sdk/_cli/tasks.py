"""See and change the ledger of keyed tasks, which CURUPIRA_SDK_STATE names."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from .._ledger.row import STATES
from . import _options

_ACTIONS = {
    "list": "Show tasks.",
    "retry": "Run tasks again. A host that is running under --watch takes them too.",
    "forget": "Remove tasks, as if their keys had never been seen.",
}


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, about in _ACTIONS.items():
        action = actions.add_parser(name, help=about, description=about, allow_abbrev=False)
        action.set_defaults(parser=action)
        action.add_argument("keys", nargs="*", metavar="KEY", help="only these keys")
        action.add_argument("--extension", metavar="NAME", help="only this extension's")
        action.add_argument("--trigger", metavar="NAME", help="only this trigger's")
        action.add_argument("--scope", help="only this scope's: its id, or its task_scope")
        action.add_argument("--state", choices=STATES, help="only those in this state")
        if name != "list":
            action.add_argument("--all", action="store_true", help="every task that matches")
        _options.add_format(action, "json")


def run(args: Namespace) -> int:
    from .._authoring import tasks

    wanted = tasks.Filter(args.keys, args.extension, args.trigger, args.scope, args.state)
    if args.action == "list":
        tasks.show(wanted, args.format)
    else:
        tasks.change(args.action, wanted, args.all, args.format)
    return 0
