"""What a machine can see of its own agents outweighs their lease."""

from . import terminal, verdicts
from .history import GRACE, Violation
from .safety import DAY

_RENEWAL = 300  # seconds, at least


def after_a_whole_round(world, host, round, polled):
    for run in _in_view(world, host, world.safety.runs):
        if run.record not in round.records.values():
            continue
        if _has_a_keeper(world, run):
            run.lease_until = max(run.lease_until, polled + _RENEWAL)
        elif run.died and run.is_seen_to_be_over and polled > run.started_at + GRACE:
            _check_is_over(world, host, run)


def kept_from(world, host, job, record):
    """The runs for which that host must refuse to claim the task, whatever their lease."""
    return [
        run
        for run in job.runs
        if run.record is record and run.host.node == host.node and _has_a_keeper(world, run)
        if run.began > world.safety.ledger_lost and world.machine.now < run.since + 80 * DAY
        if world.safety.clock_wrong_until < run.since  # or a sweep may have taken its attempt
    ]


def _in_view(world, host, runs):
    """Those of that machine at which their task surely points. A twin's end may move it on."""
    for run in runs:
        is_latest = run.job.last_sent is run and world.safety.undisturbed(run)
        is_latest &= run.host.node == host.node
        if is_latest and all(x is run or x.is_before(run) or x.died for x in run.job.runs):
            yield run


def _has_a_keeper(world, run):
    """Or a verdict to come."""
    is_pending = run in world.awaiting and run.is_whole and verdicts.is_pending(run)
    return (is_pending or (run.working and run.launcher)) and not _may_be_given_up(run)


def _may_be_given_up(run):
    """By another machine, for which its lease ran out after two deaths."""
    return run.job.may_have_died_thrice()


def _may_be_swept(world, run):
    """An attempt is kept for 90 days, and longer only while its task points at it."""
    is_latest = run.job.last_sent is run and world.safety.undisturbed(run)
    return not is_latest and world.machine.now > run.since + 80 * DAY


def _check_is_over(world, host, run):
    if not world.safety.within_lease(run):
        return
    run.lease_until = world.machine.now
    for answer in terminal.run(world, host, "tasks", "why", "--format", "json") or ():
        is_it = world.rows.get((answer["scope"], answer["key"])) == (run.job, run.record)
        if is_it and answer["obstacle"] == "started":
            raise Violation("lease", f"{run.job} waits for an agent that has gone with its host")


def is_known_to_be_at_work(world, host, job, record):
    """To someone on that host's machine."""
    return any(
        run.launcher or (run.bare and run in run.host.runs and world.safety.within_lease(run))
        for run in job.runs
        if run.working and run.record is record and run.host.node == host.node
        if not (_may_be_given_up(run) or _may_be_swept(world, run))
        if run is job.runs[-1] or all(one.working for one in job.runs if one.began > run.began)
        if run.began > world.safety.ledger_lost and world.safety.clock_wrong_until < run.since
    )
