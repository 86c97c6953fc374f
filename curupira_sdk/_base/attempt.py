"""The one record of an attempt: in the keeper's note, the ledger, a hook's call and a listing."""

from __future__ import annotations

from .clock import SKEW
from .record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Outcome = Literal[
        "succeeded",
        "failed",
        "refused",  # by the model's service, which is not the task's fault
        "cancelled",
        "interrupted",
        "unknown",
        "vetoed",  # no agent was started
    ]


class AttemptRecord(Record):
    """What cannot be known is None.

    No operator's command removes one. So it, and not the task's row, says whether an agent may be
    working, and which lock that has.
    """

    TABLE, KEY = "curupira_attempts", "serial"

    # From its claim.
    serial: int = 0  # in the order of the claims
    scope: str = ""
    key: str = ""
    number: int = 1  # a task that is resumed has several records with one number
    id: str = ""  # the host's hash of the task's pairs
    machine: str = ""  # a digest of the host's machine and home
    host: str = ""  # by which that machine can tell whether the host lives, if it can
    budget: str = ""  # which daily limit it counts against; empty if it is free
    lock: str = ""
    started: float = 0
    lease_until: float = 0

    # From its end. An outcome with no `ended` was given with no word from the agent.
    outcome: Outcome | None = None
    ended: float | None = None
    seconds: float | None = None
    exit_code: int | None = None  # negative if a signal ended the agent
    reason: str | None = None
    summary: str | None = None
    cost: float | None = None
    cost_is_partial: bool = False  # it is only a lower bound
    tokens: int | None = None
    log: str | None = None
    branch: str | None = None
    worktree: str | None = None
    checkout: str | None = None
    base: str | None = None
    commit: str | None = None
    changed: bool | None = None
    link: str | None = None  # to what `on_finished` has delivered

    def may_be_working(self, now: float) -> bool:
        return self.ended is None and self.started - SKEW < now < self.lease_until


MEMBERS = [*AttemptRecord.__annotations__]
OF_ITS_END = MEMBERS[MEMBERS.index("outcome") :]
