"""What an event may tell, in the same terms for every agent, and how to look into an event."""

from __future__ import annotations


class Said:
    """A message of the model's, or with `piece` the next part of one."""

    def __init__(self, text: str, *, piece: bool = False) -> None:
        self.text, self.piece = text, piece


class Thought:
    """The model was heard from, though it said nothing."""


class Called:
    """The model asked for a tool."""

    def __init__(self, tool: str, arguments: object, call: str = "") -> None:
        self.tool, self.arguments, self.call = tool, arguments, call


class Denied:
    """A tool was not allowed to run. Some agents name the tool, and others only the call."""

    def __init__(self, *, tool: str = "", call: str = "") -> None:
        self.tool, self.call = tool, call


class Used:
    """What one step used. With `partial`, the true figures are these or more.

    With `so_far` it is what the whole conversation has used, in earlier runs too, and `own` is the
    part of it that is new, if that is known.
    """

    def __init__(
        self,
        tokens: float | None,
        cost: float | None = None,
        *,
        partial: bool = False,
        so_far: bool = False,
        own: Used | None = None,
    ) -> None:
        self.tokens, self.cost, self.partial = tokens, cost, partial
        self.so_far, self.own = so_far, own


class Paused:
    """A step has ended. If the model is not heard from again, `cut_off` says why the run has
    failed. It is empty where a run may well end."""

    def __init__(self, cut_off: str) -> None:
        self.cut_off = cut_off


class Erred:
    """An error of the agent's own, which stands until the model is heard from again.

    `status` is HTTP's, and `codes` are the agent's names for the kind of error. A `tentative` one
    may be retried or be a mere warning, so it counts only if the agent does not end well.
    """

    def __init__(
        self, text: str, status: float | None = None, *codes: str, tentative: bool = False
    ) -> None:
        self.text, self.status, self.tentative = text, status, tentative
        self.codes = set(codes)


class Completed:
    """The agent says that its turn ended well, whatever came before."""


Fact = Said | Thought | Called | Denied | Used | Paused | Erred | Completed


def at(value: object, *path: str) -> object:
    for name in path:
        if not isinstance(value, dict):
            return None
        value = value.get(name)
    return value


def text(value: object, *path: str) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def items(value: object, *path: str) -> list[object]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def members(value: object, *path: str) -> dict[str, object]:
    found = at(value, *path)
    return found if isinstance(found, dict) else {}


def number(value: object, *path: str) -> float | None:
    """None too for what no count or price can be, such as NaN or a negative number."""
    found = at(value, *path)
    if isinstance(found, bool) or not isinstance(found, int | float):
        return None
    return found if 0 <= found < 1e12 else None


def total(*numbers: float | None) -> float | None:
    known = [one for one in numbers if one is not None]
    return sum(known) if known else None


def sum_of(value: object, *names: str) -> float | None:
    return total(*(number(value, name) for name in names))
