"""The bare host's verdicts come in time, and no failed agent's task is `finished`."""

import os

from . import terminal
from .history import SUCCESSES, Violation

_LONGEST_CLEAN_UP = 29 * 60  # seconds that the SDK is sure to wait for


def note_slow_hosts(world):
    """Before a round."""
    for run in (run for run in world.awaiting if run in run.host.runs):
        is_slow = world.machine.now > run.sent_at + _LONGEST_CLEAN_UP
        run.may_be_overdue |= is_slow or world.safety.clock_wrong_until > run.sent_at


def collect(world, node, process):
    """After a round or a waiter. A task's pending file goes once its end is in the ledger."""
    taken = [run for run in world.awaiting if run.host.node == node and not is_pending(run)]
    # The breaker hears of a success only after its hook, so after all of these failures.
    for run in sorted(taken, key=lambda run: run.verdicts != {"failed"}):
        world.awaiting.remove(run)
        world.safety.told(run, recorded=run.is_whole and not process.harmed)


def overwrite(world, run):
    """Twins with the very same pairs have one pending file on a machine."""
    for other in world.awaiting:
        other.is_whole &= (other.hash, other.host.node) != (run.hash, run.host.node)


def is_pending(run):
    return os.path.exists(os.path.join(run.host.state, "pending", run.hash))


def check_none_is_late(world, host, round):
    """After a whole round, of the runs that were cleaned up before it."""
    for run in world.awaiting:
        is_there = run.host.node == host.node and run.is_whole and run not in run.host.runs
        if not is_there or run.began < world.safety.ledger_lost:
            continue
        run.rounds_waited += run.host is host
        patience = run.host.plan.workers if run.host.plan.workers > 1 else 0
        is_plain = run.has_lost_its_row or run.process is not run.host.process
        if is_plain or run.rounds_waited > patience:
            raise Violation("verdict", f"a round has left the end of {run.job} pending")


def check_states(world, host, problems):
    """`problems` are those that `status` has just listed."""
    unjudged = {(one["scope"], one["key"]) for one in problems if one["kind"] == "unjudged"}
    for entry in terminal.run(world, host, "tasks", "list", "--format", "json") or ():
        job, record = world.rows.get(one := (entry["scope"], entry["key"]), (None, None))
        if not job or (state := entry["exact_state"]) not in ("finished", "failed"):
            continue
        runs = [run for run in job.runs if run.record is record]
        is_sure = runs and world.safety.counts(runs[-1])
        verdicts = {x for run in (runs[-1:] if is_sure else runs) for x in run.verdicts}
        if state == "finished" and verdicts.isdisjoint(SUCCESSES):
            raise Violation("finished", f"{job} is finished, and its agent ended as {verdicts}")
        if state == "failed" and is_sure and verdicts <= SUCCESSES and not job.cancelled:
            raise Violation("failed", f"{job} has failed, and its agent ended as {verdicts}")
        in_doubt = is_sure and verdicts == {"unknown"} and runs[-1].bare
        is_unsaid = in_doubt and world.resumed < runs[-1].ended and one not in unjudged
        if state == "finished" and is_unsaid:
            raise Violation("no alarm", f"{job} is finished, and nobody knows how its agent ended")
