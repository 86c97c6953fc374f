"""Serve a page from which to see and run the tasks, /health and /metrics, and send alerts."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from ..._base.secrecy import NOTIFY_VARIABLE
from . import _extras, _options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=_port, default=8642, metavar="N", help="default 8642; 0 takes any free one"
    )
    parser.add_argument(
        "--bind",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="where to listen (default 127.0.0.1)",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another host name to answer to, such as a proxy's. Repeat it for more",
    )
    parser.add_argument(
        "--every",
        type=_interval,
        default=30.0,
        metavar="AGE",
        help="how often to read the ledger (default 30s)",
    )
    parser.add_argument(
        "--notify",
        action="append",
        default=[],
        metavar="URL",
        help=f"an Apprise URL for alerts. Repeat it for more, or list them in {NOTIFY_VARIABLE}",
    )
    _options.add_max_age(parser)
    parser.add_argument(
        "--read-only", action="store_true", help="show commands to copy in place of the buttons"
    )
    parser.add_argument(
        "--address",
        action="store_true",
        help="only print the address that logs you in to the monitor that was last started",
    )


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"give a whole number up to 65535, not {text!r}")
    return int(text)


def _interval(text: str) -> float:
    if not 0.1 <= (seconds := _options.age(text)) <= 86400:
        raise ArgumentTypeError(f"give a length of time from 0.1s to 1d, not {text!r}")
    return seconds


def run(args: Namespace) -> int:
    if args.address:
        from ..monitor import login

        print(login.saved().link)
        return 0
    try:
        from ..monitor.serving import serve
    except ImportError as error:
        raise _extras.missing("monitor", error) from None
    urls = [*args.notify, *os.environ.get(NOTIFY_VARIABLE, "").split()]
    serve(
        args.bind,
        args.port,
        args.allow_host,
        args.every,
        args.max_age,
        urls,
        read_only=args.read_only,
    )
    return 0
