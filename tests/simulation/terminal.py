"""An operator's terminal, on a host's machine. It runs the functions behind the command line."""

import io
import json
from argparse import ArgumentParser
from contextlib import redirect_stdout
from functools import cache

from curupira_sdk._base.faults import LedgerBusy
from curupira_sdk._display.text import UsageError
from curupira_sdk._tools.cli import status, tasks

from . import surprises
from .machine import Process

_COMMANDS = {"status": status, "tasks": tasks}


def run(world, host, command, *words):
    """The entries that it prints as JSON, or None if it refuses or the ledger is away."""
    args, printed = _parser(command).parse_args(words), io.StringIO()
    process = Process(host.variables(launched=False), host.node)
    try:
        with world.machine.running(process), redirect_stdout(printed):
            code = _COMMANDS[command].run(args)
    except (UsageError, LedgerBusy):
        return None
    except Exception as error:
        surprises.check(error)
        raise
    world.last_exit_code = code
    return json.loads(printed.getvalue())


@cache
def _parser(command):
    _COMMANDS[command].configure(parser := ArgumentParser())
    return parser
