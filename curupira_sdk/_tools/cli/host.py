"""Run the real host, and note how each of its agents ends."""

from __future__ import annotations

from argparse import REMAINDER, ArgumentParser, Namespace

from ..launcher.launch import launch


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "args",
        nargs=REMAINDER,
        metavar="ARGS",
        help="the host's own arguments, such as: run --watch",
    )


def run(args: Namespace) -> int:
    launch(args.args)
