"""The events that are an operator's `tasks` commands."""

import math

from . import leases, problems, terminal
from .history import SUCCESSES, Violation, tick
from .safety import DAY, HOUR


def retry(world, host, chance):
    if found := _on_a_task(world, host, "retry", chance):
        _retried(world, host, *found)
        found[0].named = tick()


def retry_all(world, host, chance):
    host.fill()
    cancel(world, host, chance)
    host.cycle(1, "fails")
    narrowed = chance.choice(
        [(), ("--state", "failed"), ("--outcome", "failed"), ("--since", "1d")]
    )
    for job, record in _on_all(world, host, chance, "retry", *narrowed):
        _retried(world, host, job, record)


def _retried(world, host, job, record):
    if leases.is_known_to_be_at_work(world, host, job, record):
        raise Violation("second agent", f"{job} was retried beside its agent")
    job.asked, job.skipped = tick(), 0
    ended = max((run.ended_at for run in job.runs if run.record is record), default=0)
    kept = world.machine.now < ended + 6 * DAY and not world.safety.clock_wrong_until
    job.wanted |= record is world.record_of(job) and kept and not job.dropped


def forget(world, host, chance):
    if found := _on_a_task(world, host, "forget", chance):
        job, job.dropped_in = found
        job.asked = job.dropped = tick()
        job.wanted = False
        if job.skipped_in is job.dropped_in:  # a skip in another scope stands
            job.skipped = 0


def skip(world, host, chance):
    if found := _on_a_task(world, host, "skip", chance):
        _skipped(*found)


def skip_all(world, host, chance):
    if chance.random() < 0.5:
        world.extension.broken = "on_finished"  # which leaves work to deliver
        host.cycle(1)
        host.fill()
        world.extension.broken = None
    for job, record in _on_all(world, host, chance, "skip"):
        _skipped(job, record)


def _skipped(job, record):
    job.skipped = job.dropped = tick()
    job.skipped_in, job.wanted = record, False


def cancel(world, host, chance):
    if found := _on_a_task(world, host, "cancel", chance):
        job, job.skipped_in = found
        lost = job.dropped  # with its item, or skipped already
        job.skipped = job.dropped = job.cancelled = tick()
        job.wanted, last = False, job.runs[-1] if job.runs else None
        if last and last.record is job.skipped_in and last.began > lost:
            recent = (
                world.machine.now < last.since + 80 * DAY and not world.safety.clock_wrong_until
            )
            unheard = job.heard < last.began or last.final is False
            job.unreported = world.extension.version.on_finished and recent and unheard


def pause(world, host, chance):
    hours = chance.choice([None, 1, 20])
    scope = chance.choice([None, *world.scopes]) if not world.safety.ledger_lost else None
    words = ["--for", f"{hours}h"] * bool(hours) + ["--scope", scope] * bool(scope)
    if _command(world, host, "pause", *words) is not None:
        until = world.machine.now + hours * HOUR if hours else math.inf
        world.safety.pauses[world.scopes.get(scope)] = until


def resume(world, host, chance):
    if "fair weather" not in world.plan and chance.random() < 0.3:
        world.kill(host)
    before = _in_use(world, host)
    end_pauses(world, host)
    if retired := before - _in_use(world, host):
        raise Violation("retired", f"`tasks resume` has ended the use of {retired}")


def end_pauses(world, host):
    if _command(world, host, "resume") is not None:
        world.safety.pauses.clear()
    world.resumed = tick()


def _in_use(world, host):
    entries = terminal.run(world, host, "status", "--format", "json") or ()
    return {
        entry["scope"] for entry in entries if entry["in_use"] and entry["scope"] in world.scopes
    }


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


def _on_all(world, host, chance, action, *words):
    """The tasks of one scope that it has changed, which may be some that no round has offered."""
    if not world.rows or "binary keys" in world.plan:
        return
    record = world.scopes[scope := chance.choice(list(world.rows))[0]]
    for entry in _command(world, host, action, "--all", "--scope", scope, *words) or ():
        job = world.source.jobs[f"{record.project}-{entry['key']}"]
        if why := _is_to_be_spared(world, job, record):
            raise Violation("all", f"`tasks {action} --all` took {job}, which {why}")
        job.unreported = False
        yield job, record


def _is_to_be_spared(world, job, record):
    if job.is_cancelled and job.skipped_in is record:
        return "was cancelled"
    last = job.runs[-1] if job.runs else None
    if job.unreported and last.record is record and world.safety.counts(last):
        return last.verdicts <= SUCCESSES and not last.rejected and "has work to deliver"
    return None


def _command(world, host, action, *words, about=""):
    changed = terminal.run(world, host, "tasks", action, "--format", "json", *words)
    if changed is not None:
        world.machine.say(f"tasks {action} {about or ' '.join(words)}")
    world.safety.breakers.may_have_closed()
    return changed


def check_that_it_hid_nothing(world, host):
    """After any of them."""
    if any(one.has_gone and not one.model for one in world.hosts):
        problems.listed(world, host)
