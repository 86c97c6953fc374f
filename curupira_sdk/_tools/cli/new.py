"""Make a project with a working trigger, its manifest and its test."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="NAME", help="its name and new folder, such as acme-tasks"
    )
    parser.add_argument(
        "--connector",
        action="store_true",
        help="start a tracker, whose tickets become pull requests",
    )
    parser.add_argument(
        "--sdk",
        metavar="SOURCE",
        help="the SDK's folder, wheel or git+ URL; by default, where this one came from",
    )


def run(args: Namespace) -> int:
    from ..authoring.scaffold import create

    print(create(args.folder, args.sdk, connector=args.connector))
    return 0
