"""Front an extension in any language, so that `task_key` runs each of its items once."""

from __future__ import annotations

import gc
from argparse import ArgumentParser, Namespace

from ..._display.text import UsageError
from . import _options


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--timeout SECONDS] -- COMMAND ARGS..."
    parser.add_argument(
        "--timeout",
        type=_options.seconds,
        metavar="SECONDS",
        help="how long to wait for each reply. With it, a hang, a crash or an error in a poll "
        "ends only the round, and not the host",
    )


def run(args: Namespace) -> int:
    from ..._runtime.stdio import serve
    from ..._wrap.front import Front
    from ..._wrap.inner import Inner

    if not args.command:
        raise UsageError("end with the extension's command, as in `-- node main.js`.")
    _options.refuse_terminal("Put it in the args of [plugins.x], and run the host.")
    serve(Front(Inner(args.command, args.timeout)).dispatcher)
    gc.freeze()  # the collections at exit cost a tenth of a round, and no author's file is open
    return 0
