"""What the ledger holds about one key, and about one list of keys."""

from __future__ import annotations

from dataclasses import dataclass

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    State = Literal["offered", "started", "vetoed", "retry", "finishing", "finished"]

STATES: tuple[State, ...] = ("offered", "started", "vetoed", "retry", "finishing", "finished")


@dataclass(frozen=True, repr=False, eq=False)
class Row:
    """`transitions` says what the states mean."""

    scope: str
    key: str
    state: State = "offered"
    attempt: int = 1
    offer: int = 0  # how many snapshots of this attempt ran out unclaimed
    vetoes: int = 0  # in a row
    hook_tries: int = 0  # of on_finished
    since: float = 0
    until: float = 0
    pairs: str | None = None  # as JSON
    holder: str = ""  # the host that has reserved it
    held_until: float = 0
    note: str = ""
    revision: int = 0  # 0: not stored


class Scope:
    """One list of keys. `settings` is JSON, and holds no secret."""

    def __init__(
        self, id: str, extension: str, trigger: str, repository: str, settings: str
    ) -> None:
        self.id, self.extension, self.trigger = id, extension, trigger
        self.repository, self.settings = repository, settings
