"""What has happened to each item, as someone who cannot see the ledger knows it."""

from dataclasses import dataclass, field
from itertools import count

tick = count(1).__next__  # orders events, which the clock may not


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

    runs: list = field(default_factory=list)
    hidden: int = 0  # when `on_started` took it out of the source
    asked: int = 0  # the last `tasks retry` or `tasks forget`
    wanted: bool = False  # a retry has been promised, and has not begun
    dropped: int = 0  # when the ledger last lost it, by `tasks forget` or with everything else
    dropped_in: object = None  # the record, or None for all
    skipped: int = 0  # the last `tasks skip`
    skipped_in: object = None
    unreported: bool = False  # an agent has ended, and `on_finished` has yet to hear of it
    heard: int = 0  # when `on_finished` was last called
    hook_errors: int = 0

    def __str__(self):
        return f"{self.project}-{self.id}"


@dataclass(eq=False)
class Run:
    """One agent's work on a job."""

    job: Job
    offer: object
    record: object
    polled: float  # when its offer was made
    since: float  # when its `onStarted` was sent
    began: int = field(default_factory=tick)
    watched: str = ""  # by the launcher with this folder
    reasons: tuple = ()

    working: bool = True
    outcome: str | None = None  # stays None if the agent died with its host
    ended_at: float = 0
    ended: int = 0
    told: int = 0  # when `onFinished` was over
    recorded: bool = False  # no fault can have kept its end from the ledger
    final: bool | None = None  # what `on_finished` was told

    # Of the retries before it. The two differ when several reasons could explain a run.
    fewest_used: int = 0
    most_used: int = 0

    def ends_its_attempt(self):
        """Of two agents on one attempt, the ledger goes by the one that ends first."""
        job = self.job
        twins = [run for run in job.runs if run is not self and not run.is_before(self)]
        return self.began > max(job.asked, job.dropped) and not any(run.outcome for run in twins)

    def is_before(self, other):
        return self.recorded and self.told < other.began

    @property
    def known_outcome(self):
        return self.outcome if self.watched or self.outcome is None else "unknown"
