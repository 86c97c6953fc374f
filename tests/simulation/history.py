"""What has happened to each item, as someone who cannot see the ledger knows it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

tick = count(1).__next__  # orders events, which the clock may not

# How an agent may end, and its outcome.
ENDINGS = {
    "succeeds": "succeeded",
    "changes nothing": "succeeded",
    "does poor work": "succeeded",  # which `on_finished` rejects
    "fails": "failed",
    "is refused": "failed",
    "is refused midway": "failed",
    "is stopped": "failed",
    "is interrupted": "interrupted",
    # Only under the bare host, whose record then has no row.
    "cannot be started": "failed",
    "fails with no session id": "unknown",
}
WITH_NO_ROW = ("cannot be started", "fails with no session id")
SUCCESSES = {"succeeded", "unknown"}  # the outcomes that finish a task
GRACE = 60  # seconds from its start, for which a lease outlasts a host and a keeper that have gone
PRICE = 4.0  # of an agent that has used tokens


class Violation(KeyboardInterrupt):
    """A broken promise. Nothing in the SDK or the host model catches this kind."""

    def __init__(self, rule, detail):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


@dataclass(eq=False)
class Job:
    """One item of the source."""

    project: str
    id: int
    label: str
    group: int  # the value of its lock
    arrived: int = field(default_factory=tick)
    changed: int = field(default_factory=tick)  # what a cursor compares
    open: bool = True
    crashes_hook: bool = False
    kills_host: bool = False

    runs: list = field(default_factory=list)
    feeds: set = field(default_factory=set)  # that it may belong to
    last_sent: object = None  # the run of its latest `onStarted`, whether or not an agent began
    hidden: int = 0  # when `on_started` took it out of the source
    asked: int = 0  # the last `tasks retry` or `tasks forget`
    named: int = 0  # the last `tasks retry` that named its key
    wanted: bool = False  # a retry has been promised, and has not begun
    dropped: int = 0  # when it was last skipped, cancelled, or lost to the ledger
    dropped_in: object = None  # the record that lost it, or None for all
    skipped: int = 0  # the last skip or cancel that the ledger is sure to have
    skipped_in: object = None
    unwanted: int = 0  # when a hook last raised `Skip`
    cancelled: int = 0  # the last `tasks cancel`
    unreported: bool = False  # it has ended, and `on_finished` has yet to succeed
    heard: int = 0  # when `on_finished` last succeeded
    hook_errors: int = 0  # calls of `on_finished` that did not return, or may not have been noted
    lost_claims: int = 0  # on which no agent started

    def __str__(self):
        return f"{self.project}-{self.id}"

    def may_be_skipped(self):
        return bool(self.skipped) or 0 < self.unwanted == self.dropped

    @property
    def is_cancelled(self):
        return 0 < self.cancelled == self.skipped == self.dropped

    @property
    def unheard(self):
        """The most claims whose lease the ledger may have seen run out."""
        return self.lost_claims + sum(not run.in_time for run in self.runs)

    def may_have_died_thrice(self):
        return self.unheard >= 3


@dataclass(eq=False)
class Task:
    """An offer that a host has admitted."""

    offer: object
    record: object
    polled: float
    admitted: int = field(default_factory=tick)


@dataclass(eq=False)
class Run:
    """One agent's work on a job."""

    job: Job
    task: Task
    host: object
    process: object  # that host's
    launcher: object  # None under the bare host
    bare: object  # None unless the SDK finds a bare host
    since: float  # when its `onStarted` was sent
    lease_until: float  # no sooner, unless it is seen to be over
    began: int = field(default_factory=tick)
    worktree: str | None = None
    reasons: tuple = ()
    started_at: float = 0

    working: bool = True
    stopped: bool = False  # its keeper has been asked to end it
    ending: str | None = None  # stays None if the agent died with its host
    ended_at: float = 0
    ended: int = 0
    sent_at: float = 0  # its `onFinished`
    is_whole: bool = False  # which met no fault
    told: int = 0  # when `onFinished` was over, or the bare host's verdict was taken
    told_at: float = 0
    recorded: bool = False  # no fault can have kept its end from the ledger
    in_time: bool = False  # and that was within its lease
    rejected: int = 0  # when `on_finished` first raised `Failed`
    final: bool | None = None  # what `on_finished` was told

    # Under the bare host.
    is_resumed: bool = False  # the host's record had a row for it already
    has_a_waiter: bool = False
    has_lost_its_row: bool = False  # which is how the host records a success
    may_be_overdue: bool = False  # the SDK may have given up waiting for that
    rounds_waited: int = 0

    # Of the retries before it. The two differ when several reasons could explain a run.
    fewest_used: int = 0
    most_used: int = 0

    def __post_init__(self):
        self.offer, self.record, self.polled = self.task.offer, self.task.record, self.task.polled
        self.table, self.hash = self.offer.automation.table, self.offer.id.rpartition(":")[2]
        self.retries = self.table.get("task_retries", 0)
        self.is_read = bool(self.launcher)

    @cached_property
    def attempt(self):
        return json.loads(self.offer.values["_task"])["attempt"]

    def ends_its_attempt(self):
        """Of two agents on one attempt, the ledger goes by the one that ends first."""
        job = self.job
        twins = [run for run in job.runs if run is not self and not run.is_before(self)]
        return self.began > max(job.asked, job.dropped) and not any(run.ending for run in twins)

    def is_before(self, other):
        return self.recorded and self.told < other.began

    @property
    def died(self):
        return not self.working and not self.ending

    @property
    def is_seen_to_be_over(self):
        """Its keeper and its host have both gone."""
        return self.launcher and not (self.working or self.launcher.lives)

    @property
    def has_changed_files(self):
        return self.ending not in ("changes nothing", "cannot be started")

    @property
    def outcome(self):
        return ENDINGS.get(self.ending)

    @property
    def summary(self):
        return f"The agent {self.ending}, {self.began}."

    @property
    def refused(self):
        return self.is_read and self.ending in ("is refused", "is refused midway")

    @property
    def is_free(self):
        return self.refused and self.tokens == 0

    @property
    def tokens(self):
        if self.is_read and self.ending == "is refused":
            return 0
        return 900 if self.is_read and self.ending and self.host.reports_cost else None

    @property
    def cost(self):
        return PRICE if self.tokens else None

    @property
    def verdicts(self):
        """The outcomes that the ledger may have for it."""
        is_judged = self.final is not None or (self.rejected < self.told and self.in_time)
        if self.rejected and is_judged:
            return {"failed"}
        return self.tellings

    @property
    def tellings(self):
        """Those that `on_finished` may hear."""
        if not self.ending or (self.bare and not self.sent_at):
            return set()
        found = (
            self._by_the_record() if self.bare else {self.outcome if self.is_read else "unknown"}
        )
        if self.worktree and self.table.get("task_must_change") and not self.has_changed_files:
            # After an `onFinished` that was cut short, there is no worktree to look at.
            is_lost = self.launcher and self.told and not self.recorded
            found = {"failed", "succeeded"} if is_lost else {"failed"}
        return found | {"failed"} if self.rejected else found

    def _by_the_record(self):
        """A host that stops before it has recorded a success has recorded a failure."""
        if self.outcome != "succeeded":
            return {"unknown" if self.outcome == "unknown" else "failed"}
        has_stopped = self.process is not self.host.process and not self.has_lost_its_row
        found = {"succeeded"} if self.has_lost_its_row else set()
        return found | {"failed"} if has_stopped or self.may_be_overdue else found
