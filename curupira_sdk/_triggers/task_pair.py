"""The `_task` pair, which carries to the hooks what the host does not.

A hook runs in a new process and gets only the item's pairs. So the pair holds, as JSON:

    scope, key      which row of the ledger this is
    attempt, offer  counters that make the pairs new to a host that has seen them
    settings        the settings that the hooks ask for, as written; never a secret
    terms           the policies that the hooks must apply, where any is set

Its other members are the hints from which `restoring` rebuilds the item.
"""

from __future__ import annotations

from .._base.codec import canonical, decode, spaced
from .._base.rules import INVALID_PARAMS, TASK_PAIR
from .._values.dumping import clean
from ..errors import RpcError, SerializationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, TypedDict

    class Terms(TypedDict, total=False):
        retries: int
        limit: int  # of starts in a day
        cost: float  # the most in a day
        budget: str  # which starts count against those two
        must_change: bool
        lock: str


class Stamped:
    """An item's own `texts`, and the `members` of its `_task` pair."""

    def __init__(self, texts: dict[str, str], members: dict[str, Any]) -> None:
        if TASK_PAIR in texts:
            raise SerializationError(f"the SDK needs the field name {TASK_PAIR!r}, so rename it.")
        self.texts, self.members = texts, members

    @classmethod
    def from_pairs(cls, pairs: Mapping[str, str]) -> Stamped:
        texts = dict(pairs)
        try:
            return cls(texts, dict(decode(texts.pop(TASK_PAIR, "{}"))))
        except (ValueError, TypeError):
            message = f"the {TASK_PAIR} pair is not as the poll sent it"
            raise RpcError(INVALID_PARAMS, message) from None

    @classmethod
    def from_stored(cls, text: str | None) -> Stamped:
        return cls.from_pairs(decode(text or "{}"))

    @staticmethod
    def has_key(pairs: Mapping[str, str]) -> bool:
        """For a trigger that is free to have a field of this name, until a table gives it a key."""
        try:
            return {"scope", "key", "attempt", "offer"} <= set(decode(pairs[TASK_PAIR]).keys())
        except (KeyError, ValueError, TypeError, AttributeError):
            return False

    def pairs(self) -> dict[str, str]:
        return self.texts | {TASK_PAIR: clean(canonical(self.members))}

    def stored(self) -> str:
        return spaced(self.pairs())

    def stamp(self, declared: Iterable[str], **members: object) -> Stamped:
        """A copy with these members, and with the fields declared since it was stored."""
        added = [name for name in declared if name not in self.texts]
        members["json"] = [*self.members.get("json", ()), *added]
        members = self.members | {"terms": None} | members
        if not members["terms"]:
            del members["terms"]
        return Stamped(self.texts | dict.fromkeys(added, "null"), members)

    @property
    def scope(self) -> str:
        return str(self.members.get("scope", ""))

    @property
    def key(self) -> str:
        """Empty for an item that has none."""
        return str(self.members.get("key", ""))

    @property
    def attempt(self) -> int:
        return int(self.members.get("attempt", 1))

    @property
    def offer(self) -> int:
        return int(self.members.get("offer", 0))

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.members.get("settings", {}))

    @property
    def terms(self) -> Terms:
        terms: Terms = self.members.get("terms", {})
        return terms
