"""The events that are an operator's `tasks` commands."""

from . import terminal
from .history import tick
from .safety import DAY


def retry(world, host, chance):
    if found := _on_a_task(world, host, "retry", chance):
        job, record = found
        job.asked, job.skipped = tick(), 0
        ended = max((run.ended_at for run in job.runs if run.record is record), default=0)
        kept = world.machine.now < ended + 6 * DAY and not world.safety.clock_wrong_until
        job.wanted |= record is world.record_of(job) and kept and not job.dropped


def forget(world, host, chance):
    if not world.is_upgraded:
        return  # SDK 0.3.0 fails on a running task that the ledger lacks
    if found := _on_a_task(world, host, "forget", chance):
        job, job.dropped_in = found
        job.asked = job.dropped = tick()
        job.wanted = False
        if job.skipped_in is job.dropped_in:  # a skip in another scope stands
            job.skipped = 0


def skip(world, host, chance):
    if found := _on_a_task(world, host, "skip", chance):
        job, job.skipped_in = found
        job.skipped = job.dropped = tick()
        job.wanted = False


def cancel(world, host, chance):
    if found := _on_a_task(world, host, "cancel", chance):
        job, job.skipped_in = found
        lost = job.dropped  # with its item, or skipped already
        job.skipped = job.dropped = job.cancelled = tick()
        job.wanted, last = False, job.runs[-1] if job.runs else None
        if last and last.record is job.skipped_in and last.began > lost and not last.mixed:
            recent = (
                world.machine.now < last.since + 80 * DAY and not world.safety.clock_wrong_until
            )
            unheard = job.heard < last.began or last.final is False
            job.unreported = world.extension.version.on_finished and recent and unheard


def resume(world, host, chance):
    _command(world, host, "resume", "--all")


def reset_cursor(world, host, chance):
    _command(world, host, "reset-cursor", "--all")


def _on_a_task(world, host, action, chance):
    running = [run.job for one in world.hosts for run in one.runs]
    rows = [row for row in world.rows.items() if row[1][0] in running and chance.random() < 0.5]
    if not world.rows:
        return None
    (scope, key), (job, record) = chance.choice(rows or list(world.rows.items()))
    if not _command(world, host, action, "--scope", scope, "--", key, about=f"{job}, in {record}"):
        return None
    job.unreported = False
    return job, record


def _command(world, host, action, *words, about=""):
    if changed := terminal.run(world, host, "tasks", action, "--format", "json", *words):
        world.machine.say(f"tasks {action} {about}")
    world.safety.breakers.may_have_closed()
    return changed
