"""The events that are an operator's `tasks` commands, run by the functions behind the CLI."""

import io
from argparse import ArgumentParser
from contextlib import redirect_stdout
from functools import cache

from curupira_sdk._base.faults import LedgerBusy
from curupira_sdk._tools.cli import tasks
from curupira_sdk._tools.display.text import UsageError

from .history import tick
from .machine import Process
from .safety import DAY


def retry(world, host, chance):
    if found := _on_a_task(world, "retry", chance):
        job, record = found
        job.asked, job.skipped = tick(), 0
        ended = max((run.ended_at for run in job.runs if run.record is record), default=0)
        kept = world.machine.now < ended + 6 * DAY and not world.safety.clock_wrong_until
        job.wanted |= record is world.record_of(job) and kept and not job.dropped


def forget(world, host, chance):
    if found := _on_a_task(world, "forget", chance):
        job, job.dropped_in = found
        job.asked = job.dropped = tick()
        job.wanted, job.skipped = False, 0


def skip(world, host, chance):
    if found := _on_a_task(world, "skip", chance):
        job, job.skipped_in = found
        job.skipped = job.dropped = tick()
        job.wanted = False


def resume(world, host, chance):
    _command(world, "resume", "--all")


def reset_cursor(world, host, chance):
    _command(world, "reset-cursor", "--all")


def _on_a_task(world, action, chance):
    if not world.rows:
        return None
    (scope, key), (job, record) = chance.choice(list(world.rows.items()))
    if not _command(world, action, "--scope", scope, "--", key, about=f"{job}, in {record}"):
        return None
    job.unreported = False
    return job, record


def _command(world, *words, about=""):
    try:
        with world.machine.running(Process({})), redirect_stdout(io.StringIO()):
            tasks.run(_parser().parse_args(words))
    except (UsageError, LedgerBusy):
        return False
    world.machine.say(f"tasks {words[0]} {about}")
    world.safety.last_command = tick()
    return True


@cache
def _parser():
    tasks.configure(parser := ArgumentParser())
    return parser
