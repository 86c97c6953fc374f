"""What the ledger holds about one key."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal, TypedDict

    Outcome = Literal["succeeded", "failed", "interrupted", "unknown"]
    State = Literal[
        "offered", "started", "vetoed", "retry", "finishing", "finished", "failed", "skipped"
    ]

    class Ending(TypedDict, total=False):
        """How an attempt ended, kept until `on_finished` has been told."""

        outcome: Outcome
        exit_code: int | None
        started: float | None
        branch: str | None
        worktree: str | None
        summary: str | None
        reason: str | None
        cost: float | None
        tokens: int | None
        log: str | None
        commit: str | None
        changed: bool | None
        checkout: str | None
        refused: bool  # by the model's service
        cancelled: bool
        died: bool  # with its host, once too often
        number: int  # of the attempt, where the row has gone on to the next
        then: State  # missing where the ledger has no say
        retry_at: float


WAITING: tuple[State, ...] = ("started", "vetoed", "retry")
LIVE: tuple[State, ...] = ("offered", *WAITING, "finishing")
ENDED: tuple[State, ...] = ("finished", "failed", "skipped")
STATES = LIVE + ENDED
QUEUED = "queued"  # what an operator is told of an item that is in a queue, and has no row


class Row:
    """`transitions` says what the states mean. It is no dataclass, since making one costs a
    twentieth of a round."""

    scope: str
    key: str
    state: State = "offered"
    attempt: int = 1
    offer: int = 0  # changed when a host may have seen this attempt's pairs and not started them
    vetoes: int = 0  # in a row
    hook_tries: int = 0  # of on_finished
    since: float = 0
    until: float = 0
    pairs: str | None = None  # the item, as JSON
    holder: str = ""  # the host that has reserved it
    held_until: float = 0
    remark: str = ""
    revision: int = 0  # 0: not stored

    # SDK 0.2.0 knows none of the rest. A row that it has changed has these defaults.
    feed: str = ""  # which of the scope's automations offered it
    prompt: str = ""  # a digest of the one that it was offered under; SDK 0.3.0 erases this
    budget: str = ""  # which daily limit it counts against
    lock: str = ""  # its item's value of `lock=`
    locked: bool = False  # it has taken that lock
    offered_until: float = 0  # the end of its present offer
    confirmed: bool = True  # the host was told to start an agent on these pairs
    resumed: float = 0  # when it first headed a batch after its lease
    looked_up: bool = False  # a round has already looked in the source for a fresh copy
    rested: float = 0  # of a repeat or a refused task, which goes to the back: when it ended
    passed_over: int = 0  # attempts vetoed since an agent last ended; one may have begun before
    retries: int = 0  # used
    spared: bool = False  # a failure as the breaker's trial has been forgiven
    ending: Ending | None = None

    # Nor does SDK 0.3.0 know these, but it leaves them as they are.
    unheard: int = 0  # agents started in a row whose end was never heard of
    refusals: int = 0  # by the model's service, after tokens had been used

    def __init__(self, scope: str, key: str, state: State = "offered", **fields: Any) -> None:
        if not fields.keys() <= Row.__annotations__.keys():
            raise TypeError(f"a row has no {fields.keys() - Row.__annotations__.keys()}")
        vars(self).update(fields, scope=scope, key=key, state=state)

    def but(self, **changes: Any) -> Row:
        """A changed copy, or the row itself if that is no change."""
        if all(getattr(self, name) == value for name, value in changes.items()):
            return self
        return Row(**vars(self) | changes)
