"""What must hold whenever an agent starts."""

from collections import Counter
from contextlib import contextmanager

from .history import Violation

DAY = 24 * 3600
_SLACK = 1  # second, between the SDK's reading of the clock and ours

# The only reasons for which a key may reach an agent twice. The guide's table has these rows.
LEASE = "The lease runs out before the task's end is recorded"
FAILURE = "The agent fails, and the task has a retry left"
TRIAL = "The agent fails as the breaker's trial"
INTERRUPT = "The agent is interrupted"
REPEAT = "`repeat_after=` has passed"
OPERATOR = "Someone runs `tasks retry` or `tasks forget`"
SCOPE = "An edit starts a new record"
CLOCK = "A host's clock is wrong"
LOST = "The ledger is lost"
REASONS = (LEASE, FAILURE, TRIAL, INTERRUPT, REPEAT, OPERATOR, SCOPE, CLOCK, LOST)


class Safety:
    def __init__(self, plan, machine, source):
        self._plan, self._machine, self._source = plan, machine, source
        self.runs = []
        self.used = Counter()  # how often each reason was the only one
        self.clock_wrong_until = 0
        self.ledger_lost = self.first_round = self.last_command = 0
        self._failing = {}  # by record: the runs that have failed in a row
        self._waiting = {}  # by record: since when its breaker is surely open

    @contextmanager
    def starting(self, run):
        """Another host may act while `onStarted` runs, so a reason counts if it held either as
        that began or as it ended."""
        job, before = run.job, len(run.job.runs)
        early = self._reasons(run)

        def agent_starts():
            reasons = self._reasons(run) + (early if len(job.runs) == before else [])
            if len(job.runs) > before and self.clock_wrong_until > run.since:
                reasons.append((CLOCK, 0, 0))  # the other host took this claim for an old one
            if job.runs and not reasons:
                raise Violation("repeat", f"{job} reached an agent again, for no listed reason")
            run.reasons = tuple(dict.fromkeys(reason for reason, _, _ in reasons))
            run.fewest_used = min((fewest for _, fewest, _ in reasons), default=0)
            run.most_used = max((most for _, _, most in reasons), default=0)
            if len(run.reasons) == 1:
                self.used.update(run.reasons)
            if 0 < job.skipped < run.began and job.skipped_in is run.record:
                raise Violation("skip", f"{job} reached an agent after `tasks skip`")
            if run.reasons == (SCOPE,) and run.record.silent:
                raise Violation("silence", f"{job} ran again after an edit, with no word of it")
            for check in (self._lock, self._order, self._daily_limit, self._backlog, self._breaker):
                check(run)
            job.runs.append(run)
            job.wanted &= job.asked > run.began
            self.runs.append(run)

        yield agent_starts

    def _reasons(self, run):
        """Each with the fewest and the most retries that the task has used if it is the one."""
        job = run.job
        if not job.runs:
            return []
        last = job.runs[-1]
        ours = [one for one in job.runs if one.record is run.record]
        began = ours[-1].began if ours else 0
        reasons = [] if ours else [(SCOPE, 0, 0)]
        if job.asked > began:
            reasons.append((OPERATOR, 0, 0))
        if self.ledger_lost > began:
            reasons.append((LOST, 0, 0))
        for one in job.runs:
            # A twin may end after a later run has begun, and a task may move to a new record.
            latest = one is last or one.told > began or one.began >= began
            reasons += self._reasons_after(one) if latest else []
        return reasons

    def _reasons_after(self, run):
        plan, now = self._plan, self._machine.now + _SLACK
        clock_was_wrong = self.clock_wrong_until >= run.since
        same = run.fewest_used, run.most_used
        if not run.recorded:
            if now >= run.since + plan.lease:
                yield LEASE, *same
            elif clock_was_wrong:
                yield CLOCK, *same
        if plan.repeat_after and run.outcome:
            if now >= run.ended_at + plan.repeat_after:
                yield REPEAT, 0, 0
            elif clock_was_wrong:
                yield CLOCK, 0, 0
        if run.final:
            return
        if run.known_outcome == "interrupted":
            yield INTERRUPT, *same
        if run.known_outcome == "failed":
            if run.fewest_used < plan.retries:
                yield FAILURE, run.fewest_used + 1, run.most_used + 1
            if self._may_have_been_spared(run):
                yield TRIAL, *same

    def _may_have_been_spared(self, run):
        failed = {one.job for one in self.runs if one is not run and one.known_outcome == "failed"}
        since = max(run.job.asked, self.ledger_lost)
        spared = [one for one in run.job.runs if one.reasons == (TRIAL,) and one.began > since]
        again = self._plan.repeat_after or any(one.record is not run.record for one in spared)
        return len(failed) >= 3 and (again or not spared)

    def _undisturbed(self, run):
        """Whether the ledger still has a true picture of this run."""
        disturbed = max(run.job.asked, run.job.dropped) > run.began
        return not disturbed and self.clock_wrong_until < run.since

    def _lock(self, run):
        now = self._machine.now + _SLACK
        for other in self.runs if "lock" in self._plan else ():
            rivals = other.record is run.record and other.job.group == run.job.group
            if not rivals or other.job is run.job or not self._undisturbed(other):
                continue
            alone = other.job.runs == [other]
            no_twin_ended = not any(
                one.outcome and not one.is_before(other) for one in other.job.runs
            )
            if other.working and now < other.since + self._plan.lease and no_twin_ended:
                raise Violation("lock", f"{run.job} began while an agent had {other.job}")
            in_time = other.ended_at < other.since + self._plan.lease
            if alone and other.recorded and other.final is False and in_time and not run.job.runs:
                raise Violation("lock", f"{run.job} began before {other.job}'s last attempt")

    def _order(self, run):
        """Keys with one lock take their turns in the source's order, where it has a fixed one."""
        plan, job = self._plan, run.job
        if "lock" not in plan or "changing order" in plan or "task_backlog" in plan or job.runs:
            return
        for other in self._source.jobs.values():
            rivals = (other.project, other.label, other.group) == (
                job.project,
                job.label,
                job.group,
            )
            waits = other.open and not (other.runs or other.dropped or job.asked)
            if rivals and waits and other.changed < job.arrived:
                raise Violation("order", f"{job} took the lock before {other}")

    def _daily_limit(self, run):
        limit, start = self._plan.daily_limit, run.since - DAY + 300
        if limit and self.clock_wrong_until < start:
            name = run.offer.automation.table.get("task_scope")
            today = [
                one
                for one in self.runs
                if one.since > start
                and one.began > self.ledger_lost
                and one.offer.automation.table.get("task_scope") == name
            ]
            if len(today) >= limit:
                raise Violation("daily limit", f"{run.job} is start {len(today) + 1} in 24 hours")

    def _backlog(self, run):
        job, record = run.job, run.record
        if "task_backlog" in self._plan and record.certain and "two labels" not in self._plan:
            untouched = not (job.runs or job.asked or job.hidden or self.ledger_lost)
            if untouched and job.arrived < self.first_round:
                raise Violation("backlog", f"{job} was there at first, and was not skipped")

    def finished(self, run):
        failing = self._failing.setdefault(run.record, [])
        sure = run.recorded and self._undisturbed(run) and run.job.runs == [run]
        in_time = self._machine.now < run.since + self._plan.lease  # or a round may have settled it
        if sure and in_time and run.known_outcome == "failed":
            failing.append(run)
            if len(failing) == 3:
                self._waiting[run.record] = self._machine.now
        else:
            failing.clear()
            self._waiting.pop(run.record, None)

    def _breaker(self, run):
        if since := self._waiting.get(run.record):
            first = self._failing[run.record][0]
            ended = [one for one in self.runs if one.outcome and not one.recorded]
            lifted = self.last_command > first.began or not self._undisturbed(first) or ended
            if since < run.polled < since + 50 and not lifted and run.record.certain:
                raise Violation("breaker", f"{run.job} was offered right after three failures")
