"""Plain records. They are no dataclasses, since making one costs a twentieth of a round."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self


class Record:
    """Its annotated members are the columns of its table in the ledger, under the same names."""

    TABLE = KEY = ""

    def __init__(self, **members: Any) -> None:
        if unknown := [name for name in members if not hasattr(self, name)]:
            raise TypeError(f"a {type(self).__name__} has no {unknown}")
        vars(self).update(members)

    def but(self, **changes: Any) -> Self:
        """A changed copy, or the record itself if that is no change."""
        if all(getattr(self, name) == value for name, value in changes.items()):
            return self
        new = object.__new__(type(self))
        vars(new).update(vars(self))
        Record.__init__(new, **changes)
        return new

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"
