"""What is still owed to an agent or a hook, once the faults have stopped."""

from .history import SUCCESSES
from .repeats import REPEAT, is_surely_not_at_fault

ROUND_SECONDS = 600  # rounds closer together than this count as one


def most_rounds(keys):
    """Of one healthy host, for that many keys that are due. The guide states this."""
    return 2 * keys + 6


def due(world):
    """Each job that must yet reach an agent or `on_finished`, and why."""
    return {job: why for job in world.source.jobs.values() if (why := _why(world, job))}


def _why(world, job):
    plan = world.plan
    if job.wanted:
        return "`tasks retry` asked for it"
    if job.unreported and _must_be_heard_of(world, job):
        return "on_finished has not heard of it"
    runs = [run for run in job.runs if run.began > job.dropped]
    if not runs:
        if job.hidden > job.dropped and not job.runs:
            return "on_started hid it"
        if job.open and not job.runs and is_offered(world, job):
            return "the source offers it"
        if job.open and job.runs and _is_forgotten(world, job):
            return "the source offers it, and the ledger no longer has it"
        return None
    last = runs[-1]
    latest = [run for run in job.runs if run is last or _may_count(run, last)]
    outcomes = {verdict for run in latest for verdict in run.verdicts}
    if not outcomes:
        return "its agent died with the host"
    if outcomes == {"interrupted"}:
        return "its agent was interrupted"
    planned = all(map(_is_to_run_again, latest))
    if planned and outcomes <= {"failed", "interrupted"}:
        return "it has a retry left"
    repeats = plan.repeat_after and job.open and last.record is world.record_of(job)
    if repeats and last.since < world.calm_since and "failed" not in outcomes:
        return "repeat_after has passed"
    return None


def _must_be_heard_of(world, job):
    last = job.runs[-1]
    if last in world.awaiting and last.since > world.calm_since and REPEAT in last.reasons:
        return False  # under the bare host, some repeat is always waiting for the next round
    latest = [run for run in job.runs if run is last or _may_count(run, last)]
    has_succeeded = all(run.ending and run.verdicts <= SUCCESSES for run in latest)
    return "plain hook" not in world.plan or (has_succeeded and not job.is_cancelled)


def _is_to_run_again(run):
    """If it has failed."""
    promised = run.final is False
    return not run.ending or promised or run.most_used < run.retries or is_surely_not_at_fault(run)


def _may_count(run, last):
    """Its end may reach the ledger after the last run has begun, by `onFinished` or by a note."""
    return run.told > last.began or (
        not run.recorded and (not run.told or run.began > run.job.asked)
    )


def _is_forgotten(world, job):
    """An agent that ends after its key was forgotten puts the key back."""
    if job.may_be_skipped() or "cursor" in world.plan or "task_backlog" in world.plan:
        return False
    ended = all(run.recorded and run.told < job.dropped for run in job.runs)
    return ended and job.dropped_in in (None, world.record_of(job))


def is_offered(world, job):
    if job.may_be_skipped():
        return False
    if "cursor" in world.plan and job.asked:
        return False  # it was forgotten, and the source does not give it twice
    if "task_backlog" in world.plan:
        record = world.record_of(job)
        return record and record.certain and 0 < record.backlog_read < job.arrived
    return True
