"""What the ledger holds about one key."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dataclasses import replace as replace
    from typing import Literal, Protocol, TypedDict, dataclass_transform

    Outcome = Literal["succeeded", "failed", "interrupted", "unknown"]
    State = Literal[
        "offered", "started", "vetoed", "retry", "finishing", "finished", "failed", "skipped"
    ]

    class Ended(Protocol):
        ended: float | None
        outcome: Outcome
        exit_code: int | None
        started: float | None
        branch: str | None
        worktree: str | None

    class Ending(TypedDict):
        """How an attempt ended, kept until `on_finished` has been told."""

        outcome: Outcome
        exit_code: int | None
        started: float | None
        branch: str | None
        worktree: str | None
        then: State
        retry_at: float

    @dataclass_transform(frozen_default=True)
    class _Frozen: ...

else:

    class _Frozen:
        """A frozen dataclass with less to it. Making the real one costs a twentieth of a round."""

        def __init__(self, *first: object, **fields: object) -> None:
            vars(self).update(zip(("scope", "key", "state"), first, strict=False), **fields)

        def __setattr__(self, name: str, value: object) -> None:
            raise AttributeError("a row is frozen")

    def replace(row: Row, **changes: object) -> Row:
        return Row(**vars(row) | changes)


WAITING: tuple[State, ...] = ("started", "vetoed", "retry")
LIVE: tuple[State, ...] = ("offered", *WAITING, "finishing")
ENDED: tuple[State, ...] = ("finished", "failed", "skipped")
STATES = LIVE + ENDED
QUEUED = "queued"  # what an operator is told of an item that is in a queue, and has no row


class Row(_Frozen):
    """`transitions` says what the states mean."""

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
    note: str = ""
    revision: int = 0  # 0: not stored

    # SDK 0.2.0 knows none of the rest. A row that it has changed has these defaults.
    feed: str = ""  # which of the scope's tables offered it
    budget: str = ""  # which daily limit it counts against
    lock: str = ""  # its item's value of `lock=`
    locked: bool = False  # it has taken that lock
    offered_until: float = 0  # the end of its present offer
    confirmed: bool = True  # the host was told to start an agent on these pairs
    resumed: float = 0  # when it first headed a batch after its lease
    looked_up: bool = False  # a round has already looked in the source for a fresh copy
    rested: float = 0  # of a repeat: when the key had ended
    passed_over: int = 0  # attempts vetoed since an agent last ended; one may have begun before
    retries: int = 0  # used
    spared: bool = False  # a failure as the breaker's trial has been forgiven
    ending: Ending | None = None
