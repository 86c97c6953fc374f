"""What the ledger holds about one key."""

from __future__ import annotations

from .._base.codec import decode
from .._base.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    State = Literal[
        "offered",
        "started",
        "vetoed",
        "retry",
        "finishing",
        "finished",
        "failed",
        "undelivered",
        "skipped",
        "cancelled",
    ]

WAITING: tuple[State, ...] = ("started", "vetoed", "retry")
LIVE: tuple[State, ...] = ("offered", *WAITING, "finishing")
ENDED: tuple[State, ...] = ("finished", "failed", "undelivered", "skipped", "cancelled")
STATES = LIVE + ENDED
QUEUED = "queued"  # what an operator is told of an item that is in a queue, and has no row
_HOSTS_NAMES = ("item_", "", "issue_", "pull_request_")  # that come before `title` and `url`


class Row(Record):
    """`transitions` says what the states mean."""

    TABLE, KEY = "curupira_tasks", "scope, key"

    scope: str = ""
    key: str = ""
    state: State = "offered"
    since: float = 0
    remark: str = ""  # why it is in that state
    attempt: int = 1
    offer: int = 0  # changed when a host may have seen this attempt's pairs and not started them
    revision: int = 0  # 0: not stored

    # Its item.
    pairs: str | None = None  # as JSON
    title: str | None = None
    url: str | None = None
    suffix: str = ""  # of the binary key that has this row, where the key's text lacks it
    feed: str = ""  # which of the scope's automations offered it
    prompt: str = ""  # a digest of the one that it was offered under
    budget: str = ""  # which daily limit it counts against
    lock: str = ""  # its value of `lock=`
    locked: bool = False  # it has taken that lock

    # Its offer.
    offered_until: float = 0
    holder: str = ""  # the machine that has reserved it
    held_until: float = 0
    resumed: float = 0  # when it first headed a batch after its lease
    looked_up: bool = False  # a round has already looked in the source for a fresh copy
    rested: float = 0  # of a repeat or a refused task, which goes to the back: when it ended
    urgent: bool = False  # an operator has asked for it by its key

    # Its latest attempt, and the next.
    claim: int | None = None  # that attempt's serial
    lease_until: float = 0
    confirmed: bool = True  # the host was told to start an agent on these pairs
    unjudged: bool = False  # its host could not say how it ended, and nobody has accepted that
    wait_until: float = 0
    vetoes: int = 0  # in a row
    passed_over: int = 0  # attempts vetoed since an agent last ended; one may have begun before
    retries: int = 0  # used
    spared: bool = False  # a failure as the breaker's trial has been forgiven
    unheard: int = 0  # agents started in a row whose end was never heard of
    refusals: int = 0  # by the model's service, after tokens had been used

    # While `on_finished` has yet to hear of that attempt.
    next_state: State | None = None
    hook_at: float = 0  # its next try
    hook_tries: int = 0
    hook_error: str = ""

    def __init__(self, scope: str, key: str, state: State = "offered", **members: Any) -> None:
        super().__init__(scope=scope, key=key, state=state, **members)

    @property
    def due(self) -> float:
        """When the state that it is in lets a round take its next step."""
        timers = {"started": self.lease_until, "finishing": self.hook_at}
        return timers.get(self.state, self.wait_until if self.state in WAITING else 0)

    def with_item(self, pairs: str) -> Row:
        texts = {k: v for k, v in decode(pairs).items() if v not in ("", "null")}
        title, url = (
            next((texts[x + name] for x in _HOSTS_NAMES if x + name in texts), "")
            for name in ("title", "url")
        )
        title = " ".join((title or texts.get("summary", ""))[:300].split())
        return self.but(pairs=pairs, title=title or None, url=url[:2000] or None)
