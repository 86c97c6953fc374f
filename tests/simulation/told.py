"""What `on_finished` is told must be true."""

from .history import SUCCESSES, Violation

REJECTION = "the tests fail"


def describe(attempt):
    return f": attempt {attempt.number} {attempt.outcome}, final {attempt.final}" if attempt else ""


def check(job, attempt, process):
    """Returns the runs that it may be about."""
    if not process.harmed:
        _check_cancelled(job, attempt)
    ended = [run for run in job.runs if run.ending]
    by_the_sdk = attempt.outcome == "failed" and (job.cancelled or job.may_have_died_thrice())
    if not by_the_sdk and not any(attempt.outcome in run.tellings for run in ended):
        raise Violation("outcome", f"no agent of {job} has ended as {attempt.outcome}")
    runs = [run for run in ended if run.attempt == attempt.number]
    if not by_the_sdk:
        runs = _check_facts(job, attempt, runs)
    last = job.runs[-1] if job.runs else None
    one_record = all(run.record is last.record for run in job.runs)  # or the hook cannot tell
    is_of_the_last = last and one_record and last.attempt == attempt.number
    if is_of_the_last and len(ended) == len(job.runs) and last.final is None and not last.told:
        last.final = attempt.final if len(job.runs) == 1 or job.runs[-2].told else None
    return runs


def check_plain(job):
    """A hook with no `Attempt` takes every call for a success, so it can reject no run."""
    if all(run.verdicts.isdisjoint(SUCCESSES) for run in job.runs):
        raise Violation("plain hook", f"it heard of {job}, whose agent has not succeeded")
    return []


def _check_cancelled(job, attempt):
    if job.is_cancelled and all(run.record is job.skipped_in for run in job.runs):
        told = attempt.outcome, attempt.final, "cancelled" in (attempt.reason or "")
        if told != ("failed", True, True):
            raise Violation("cancel", f"on_finished was not told that {job} was cancelled")


def _check_facts(job, attempt, runs):
    facts = attempt.summary, attempt.cost, attempt.tokens
    if facts == (None, None, None):
        if runs and all(run.is_read for run in runs):
            raise Violation("facts", f"on_finished was not told what the agent of {job} said")
        return runs
    runs = [run for run in runs if facts == (run.summary, run.cost, run.tokens)]
    if not runs:
        raise Violation("facts", f"no agent of {job} has reported {facts}")
    return runs
