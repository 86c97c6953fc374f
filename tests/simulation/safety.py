"""What must hold whenever an agent starts."""

from collections import Counter
from contextlib import contextmanager

from .breakers import Breakers
from .history import Violation, tick
from .repeats import CLOCK, SLACK, Repeats

HOUR, DAY = 3600, 24 * 3600


class Safety:
    def __init__(self, plan, machine, source):
        self._plan, self._machine, self._source = plan, machine, source
        self.runs = []
        self.used = Counter()  # how often each reason was the only one
        self.clock_wrong_until = 0
        self.pauses = {}  # when each ends, by its record or None for all
        self.ledger_lost = self.first_round = 0
        self.breakers = Breakers(plan, machine, self)
        self._repeats = Repeats(plan, machine, self)

    @contextmanager
    def starting(self, run):
        """Another host may act while `onStarted` runs, so a reason counts if it held either as
        that began or as it ended."""
        job, before = run.job, len(run.job.runs)
        early = self._repeats.reasons(run)

        def agent_starts():
            reasons = self._repeats.reasons(run) + (early if len(job.runs) == before else [])
            if len(job.runs) > before and self.clock_wrong_until > run.since:
                reasons.append((CLOCK, 0, 0))  # the other host took this claim for an old one
            self._repeats.explain(run, reasons)
            if len(run.reasons) == 1:
                self.used.update(run.reasons)
            checks = [
                self._pause,
                self._skip,
                self._attempt,
                self._lock,
                self._order,
                self._backlog,
            ]
            checks += [self._daily_limit, self._daily_cost, self._deaths, self.breakers.check]
            for check in checks:
                check(run)
            job.runs.append(run)
            run.started_at = self._machine.now
            job.wanted &= job.asked > run.began
            self.runs.append(run)

        yield agent_starts

    def told(self, run, *, recorded):
        """The SDK has had its chance to store that run's end."""
        run.told, run.told_at, run.recorded = tick(), self._machine.now, recorded
        run.in_time = recorded and self.within_lease(run) and self.clock_wrong_until < run.since
        run.job.hook_errors += not recorded
        self.breakers.finished(run)

    def undisturbed(self, run):
        """Whether the ledger still has a true picture of this run."""
        disturbed = max(run.job.asked, run.job.dropped) > run.began
        return not disturbed and self.clock_wrong_until < run.since

    def counts(self, run):
        """Whether the rules have surely been applied to its end, and to no twin's."""
        others = [one for one in run.job.runs if one is not run]
        alone = all(one.is_before(run) or run.is_before(one) or one.died for one in others)
        return alone and run.in_time and self.undisturbed(run)

    def within_lease(self, run):
        return self._machine.now + SLACK < run.lease_until

    def is_paused(self, record=None):
        """Surely, for that record or for all."""
        ends = (self.pauses.get(one, 0) for one in (None, record))
        wrong_by = 400 * DAY if self.clock_wrong_until > self._machine.now else 0
        return max(ends) > self._machine.now + SLACK + wrong_by

    def may_be_paused(self):
        return any(end + SLACK > self._machine.now for end in self.pauses.values())

    def _pause(self, run):
        if self.is_paused(run.record):
            raise Violation("pause", f"{run.job} reached an agent during a pause")

    def _skip(self, run):
        job = run.job
        if 0 < job.skipped < run.began and job.skipped_in is run.record:
            raise Violation("skip", f"{job} reached an agent after it was skipped or cancelled")

    def _attempt(self, run):
        """A host that was slow to clone holds an offer of an attempt that is over."""
        job = run.job
        for other in job.runs:
            over = other.is_before(run) and other.record is run.record
            if over and other.began > job.dropped and other.attempt >= run.attempt:
                twins = any(not one.is_before(other) for one in job.runs if one.began < other.began)
                if not twins and self.clock_wrong_until < other.since:
                    raise Violation("attempt", f"{job} began attempt {run.attempt}, which is over")

    def _lock(self, run):
        for other in self.runs if "lock" in self._plan else ():
            rivals = other.record is run.record and other.job.group == run.job.group
            if not rivals or other.began < self.ledger_lost or self.clock_wrong_until > other.since:
                continue
            if other.working and self.within_lease(other):
                raise Violation("lock", f"{run.job} began while an agent had {other.job}")
            goes_on = other.job.runs == [other] and other.in_time and other.final is False
            if goes_on and self.undisturbed(other) and not (run.job.runs or self._source.strands):
                raise Violation("lock", f"{run.job} began before {other.job}'s last attempt")

    def _order(self, run):
        """Keys with one lock take their turns in the source's order, where it has a fixed one."""
        plan, job = self._plan, run.job
        if "lock" not in plan or "changing order" in plan or "task_backlog" in plan or job.runs:
            return
        if self._source.strands:
            return  # a stranded task holds no lock
        for other in self._source.jobs.values():
            rivals = (other.project, other.label, other.group) == (
                job.project,
                job.label,
                job.group,
            )
            waits = other.open and not (other.runs or other.dropped or job.asked)
            if rivals and waits and other.changed < job.arrived:
                raise Violation("order", f"{job} took the lock before {other}")

    def _today(self, run, policy):
        """The runs that surely count against this run's limit."""
        start, name = run.since - DAY + 300, run.table.get("task_scope")
        if policy not in run.table or self.clock_wrong_until >= start:
            return []
        return [
            one
            for one in self.runs
            if one.since > start
            and one.began > self.ledger_lost
            and policy in one.table
            and (one.table.get("task_scope") == name or one.record is run.record)
        ]

    def _daily_limit(self, run):
        today = [one for one in self._today(run, "task_daily_limit") if not one.is_free]
        if today and len(today) >= run.table["task_daily_limit"]:
            raise Violation("daily limit", f"{run.job} is start {len(today) + 1} in 24 hours")

    def _daily_cost(self, run):
        today = [one for one in self._today(run, "task_daily_cost") if one.is_before(run)]
        spent = sum(one.cost or 0 for one in today)
        if spent and spent >= run.table["task_daily_cost"]:
            raise Violation("daily cost", f"{run.job} began after ${spent:g} in 24 hours")

    def _backlog(self, run):
        job, record = run.job, run.record
        if "task_backlog" in self._plan and record.certain and "two labels" not in self._plan:
            untouched = not (job.runs or job.asked or job.hidden or self.ledger_lost)
            if untouched and job.arrived < self.first_round:
                raise Violation("backlog", f"{job} was there at first, and was not skipped")

    def _deaths(self, run):
        if not (deaths := self._deaths_before(run)):
            return
        if deaths >= 3:
            raise Violation("deaths", f"{run.job} began again after its host died three times")
        for other in run.host.runs:
            suspect = other.record is run.record and self._deaths_before(other)
            if suspect and other.working and self.within_lease(other) and self.undisturbed(other):
                raise Violation("deaths", f"{run.job} and {other.job} both run after a host died")

    def _deaths_before(self, run):
        """Those in a row that the ledger is sure to know of."""
        earlier = [one for one in run.job.runs if one.began < run.began]
        deaths = 0
        for one in reversed(earlier):
            if not (one.died and one.record is run.record and self.undisturbed(one)):
                break
            if self._plan.repeat_after and one.attempt != run.attempt:
                break  # it may have rested as failed
            deaths += 1
        settled = all(one.died or one.is_before(earlier[-deaths]) for one in earlier)
        return deaths if deaths and settled else 0
