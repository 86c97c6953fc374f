"""When a scope's breaker is surely open, and what may start then."""

from collections import defaultdict

from .history import Violation

_FAILURES = 3
_SHORTEST_WAIT = 50  # seconds; nearly a minute


class Breakers:
    def __init__(self, plan, machine, safety):
        self._plan, self._machine, self._safety = plan, machine, safety
        self._failing = defaultdict(list)  # by record: the runs that have failed in a row
        self._opener = {}  # by record: the run since whose end it has been open
        self._last_offered = {}  # by record
        self._trials = set()  # the runs that were the last to be offered when they began

    def offered(self, job, record, node):
        """Another machine goes by a trial's lease, and chooses a new one once that has run out."""
        self._last_offered[record] = job
        unseen = [run for run in self._trials if run.record is record and run.host.node != node]
        self._trials -= {
            run for run in unseen if run.job is not job and not self._safety.within_lease(run)
        }

    def may_have_opened(self, runs):
        """By the ends of those runs."""
        failed = {run.job for run in runs if "failed" in run.verdicts}
        failed |= {run.job for run in runs if run.job.may_have_died_thrice()}
        return len(failed) >= _FAILURES or any(run.refused for run in runs)

    def may_have_closed(self, unless=()):
        """`unless` are runs of which one is being judged, and may yet be rejected."""
        if unless and all(run.ending == "does poor work" and not run.told for run in unless):
            return
        self._failing.clear()
        self._opener.clear()

    def finished(self, run):
        sure = self._safety.counts(run) and not run.job.cancelled
        if not sure or run.verdicts not in ({"failed"}, {"interrupted"}):
            return self.may_have_closed()
        if run.verdicts == {"failed"}:
            (failing := self._failing[run.record]).append(run)
            if run.is_free or len({one.job for one in failing}) >= _FAILURES:
                self._opener.setdefault(run.record, run)

    def check(self, run):
        if self._last_offered[run.record] is run.job:
            self._trials.add(run)
        opener = self._opener.get(run.record)
        if not opener or run.polled < opener.told_at or self._in_doubt(run):
            return
        ours = [one for one in self._safety.runs if one.record is run.record]
        failing = self._failing[run.record]
        # The failure of an agent that was running already does not make the wait longer.
        earlier = [one for one in ours if one.ending and one not in failing]
        began_closed = not earlier or max(one.told_at for one in earlier) < failing[0].polled
        if run.polled < opener.told_at + _SHORTEST_WAIT and began_closed and self._told(earlier):
            raise Violation("breaker", f"{run.job} was offered as soon as the breaker had opened")
        for trial in ours:
            let_through = trial in self._trials and trial.polled > opener.told_at
            let_through &= self._safety.undisturbed(trial)
            at_work = (
                trial.working and trial.since < run.polled and self._safety.within_lease(trial)
            )
            if let_through and at_work and trial.job.runs[-1] is trial and self._alone(trial):
                raise Violation("trial", f"{run.job} began beside the breaker's trial, {trial.job}")

    def _in_doubt(self, run):
        """A success may reach the ledger at any later round, by a note or by a hook's next try."""
        late = [one for one in self._safety.runs if not one.recorded or one.job.hook_errors]
        succeeded = any(one.verdicts - {"failed", "interrupted"} for one in late)
        wrong_clock = self._safety.clock_wrong_until > self._failing[run.record][0].since
        return succeeded or wrong_clock or not run.record.certain

    def _told(self, runs):
        return all(one.recorded for one in runs)

    def _alone(self, trial):
        return all(one.is_before(trial) or not one.ending for one in trial.job.runs)
