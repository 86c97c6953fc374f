"""Sit between the real host and an extension, and save what they say."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import _options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "target",
        nargs="?",
        metavar="TARGET",
        help="an executable, a .py or .js file or a project folder; or end with -- COMMAND ARGS...",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the recording to add to"
    )


def run(args: Namespace) -> int:
    from ...conformance._recorder import record

    _options.refuse_terminal("Put it in the args of [plugins.x], and run the host.")
    if args.command and not args.target:  # as it is, and without the imports
        return record(args.command, args.output)
    from ..._host.targets import find_plugins, only

    return record(only(find_plugins(args.target, args.command)).argv, args.output)
