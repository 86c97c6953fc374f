"""Why a key may reach an agent again."""

from .history import GRACE, Violation

SLACK = 1  # second, between the SDK's reading of the clock and ours

# The only reasons. The manual's table of limits has these rows.
LEASE = "The lease runs out before the task's end is recorded"
FAILURE = "The agent fails, and the task has a retry left"
TRIAL = "The agent fails as the breaker's trial"
REFUSAL = "The model's service refuses the agent"
INTERRUPT = "The agent is interrupted"
REPEAT = "`repeat_after=` has passed"
OPERATOR = "Someone runs `tasks retry` or `tasks forget`"
SCOPE = "An edit starts a new scope"
CLOCK = "A host's clock is wrong"
LOST = "The ledger is lost"
REASONS = (LEASE, FAILURE, TRIAL, REFUSAL, INTERRUPT, REPEAT, OPERATOR, SCOPE, CLOCK, LOST)

_DEAR_REFUSALS = 3  # that are not the task's fault, although they used tokens


def is_surely_not_at_fault(run):
    dear = [one for one in run.job.runs if one.refused and not one.is_free]
    return run.refused and (run.is_free or len(dear) <= _DEAR_REFUSALS)


class Repeats:
    """Each reason comes with the fewest and the most retries that the task has used, if it is
    the one."""

    def __init__(self, plan, machine, safety):
        self._plan, self._machine, self._safety = plan, machine, safety

    def explain(self, run, reasons):
        if run.job.runs and not reasons:
            raise Violation("repeat", f"{run.job} reached an agent again, for no listed reason")
        run.reasons = tuple(dict.fromkeys(reason for reason, _, _ in reasons))
        run.fewest_used = min((fewest for _, fewest, _ in reasons), default=0)
        run.most_used = max((most for _, _, most in reasons), default=0)
        if run.reasons == (SCOPE,) and run.record.unasked:
            raise Violation("edit", f"{run.job} ran again after an edit, and nobody was asked")

    def reasons(self, run):
        job = run.job
        if not job.runs:
            return []
        last = job.runs[-1]
        ours = [one for one in job.runs if one.record is run.record]
        began = ours[-1].began if ours else 0
        reasons = [] if ours else [(SCOPE, 0, 0)]
        if job.asked > began:
            reasons.append((OPERATOR, 0, 0))
        if self._safety.ledger_lost > began:
            reasons.append((LOST, 0, 0))
        for one in job.runs:
            # A twin may end after a later run has begun.
            latest = one is last or one.told > began or one.began >= began
            reasons += self._after(one) if latest else []
        # The note of the run before may have ended the task, after its twin had begun.
        if ours[1:] and LEASE in ours[-1].reasons and not ours[-2].recorded:
            reasons += [one for one in self._after(ours[-2]) if one[0] == REPEAT]
        return reasons

    def _after(self, run):
        plan, now = self._plan, self._machine.now + SLACK
        clock_was_wrong = self._safety.clock_wrong_until >= run.since
        same = run.fewest_used, run.most_used
        if not run.recorded:
            if now >= run.lease_until or (run.is_seen_to_be_over and now >= run.since + GRACE):
                yield LEASE, *same
            elif clock_was_wrong:
                yield CLOCK, *same
        if plan.repeat_after and run.ending:
            if now >= run.ended_at + plan.repeat_after:
                yield REPEAT, 0, 0
            elif clock_was_wrong:
                yield CLOCK, 0, 0
        if run.final:
            return
        if "interrupted" in run.verdicts:
            yield INTERRUPT, *same
        if run.refused and not self._is_surely_at_fault(run):
            yield REFUSAL, *same
        if "failed" in run.verdicts and not is_surely_not_at_fault(run):
            if run.fewest_used < run.retries:
                yield FAILURE, run.fewest_used + 1, run.most_used + 1
            if self._may_have_been_spared(run):
                yield TRIAL, *same

    def _is_surely_at_fault(self, run):
        dear = [one for one in run.job.runs if one.refused and not one.is_free]
        counted = [one for one in dear if one.record is run.record and self._safety.counts(one)]
        return run in counted[_DEAR_REFUSALS:] and not self._plan.repeat_after

    def _may_have_been_spared(self, run):
        others = [one for one in self._safety.runs if one is not run]
        opened = self._safety.breakers.may_have_opened(others)
        since = max(run.job.asked, self._safety.ledger_lost)
        spared = [one for one in run.job.runs if one.reasons == (TRIAL,) and one.began > since]
        again = self._plan.repeat_after or any(one.record is not run.record for one in spared)
        return opened and (again or not spared)
