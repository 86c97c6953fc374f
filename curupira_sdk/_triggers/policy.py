"""The `task_*` keys of an automation, with which its operator controls what agents cost."""

from __future__ import annotations

from .._base.rules import KEY_KEY, POLICY_PREFIX, SCOPE_KEY, TASK_PAIR, did_you_mean

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterator, Sequence
    from typing import Any

    from .._values.shapes import Problem
    from .keys import Fields

DESCRIPTIONS = {
    KEY_KEY: "The field, or the list of fields, that gives a key to a trigger that has none.",
    SCOPE_KEY: "Names the record of which items have run. By default the settings do.",
    "task_retries": "How many times a task whose agent failed runs again. The default is 0.",
    "task_daily_limit": "The most tasks that may start in any 24 hours.",
    "task_daily_cost": "The most US dollars that agents may report in any 24 hours.",
    "task_must_change": "With true, an agent that changes no file has failed.",
    "task_backlog": 'With "skip", the items that are there at the first reading never run.',
}


class Policy:
    """`own` holds the trigger's settings, which win over a policy of the same name."""

    def __init__(self, table: dict[str, Any], own: Container[str]) -> None:
        self.written = {
            name: value
            for name, value in table.items()
            if name.startswith(POLICY_PREFIX) and name not in own
        }
        fields = self.written.get(KEY_KEY)
        self.key: list[str] | None = [fields] if type(fields) is str else fields
        self.scope: str | None = self.written.get(SCOPE_KEY)
        self.retries: int = self.written.get("task_retries", 0)
        self.daily_limit: int | None = self.written.get("task_daily_limit")
        self.daily_cost: float | None = self.written.get("task_daily_cost")
        self.must_change: bool | None = self.written.get("task_must_change")  # None if unset
        self.skips_backlog = self.written.get("task_backlog") == "skip"

    def problems(self, key: Fields | None, declared: Sequence[str]) -> Iterator[Problem]:
        """Given the trigger's own key, and the fields that its items declare."""
        for name, value in self.written.items():
            if name not in DESCRIPTIONS:
                hint = did_you_mean(name, DESCRIPTIONS)
                fault = f"unknown key.{hint or ' The policies: ' + ', '.join(DESCRIPTIONS) + '.'}"
            elif name == KEY_KEY:
                fault = self._fault_in_key(key, declared)
            elif key is None and KEY_KEY not in self.written:
                fault = (
                    "this trigger has no key, so it cannot tell its tasks apart. Name the field "
                    f'that identifies an item, as in {KEY_KEY} = "id".'
                )
            else:
                fault = self._fault_in_value(name, value)
            if fault:
                yield (name,), fault

    def _fault_in_key(self, own: Fields | None, declared: Sequence[str]) -> str:
        names = self.key
        if not (type(names) is list and names and all(type(one) is str and one for one in names)):
            return 'expected the name of a field, as in "id", or an array of names.'
        if own is not None:
            agrees = getattr(own, "former", own) == tuple(names)
            return "" if agrees else "this trigger has a key of its own, so remove the line."
        if TASK_PAIR in declared:
            return f"the SDK needs the field name {TASK_PAIR!r}, which this trigger's items use."
        for name in names if declared else ():
            if name not in declared:
                hint = did_you_mean(name, declared)
                return f"{name!r} is not a field of the item.{hint} Fields: {', '.join(declared)}."
        return ""

    def _fault_in_value(self, name: str, value: Any) -> str:
        if name == SCOPE_KEY:
            return "" if type(value) is str and value else "expected a string that is not empty."
        if name == "task_backlog":
            return "" if value in ("run", "skip") else 'expected "skip", or the default, "run".'
        if name == "task_must_change":
            if type(value) is not bool:
                return "expected true or false, with no quotes."
        elif name == "task_daily_cost":
            if type(value) not in (int, float) or value < 0:
                return (
                    f"expected US dollars as a number, with no sign or quotes, as in {name} = 20."
                )
        elif type(value) is not int or value < 0:
            return f"expected a whole number, 0 or more and with no quotes, as in {name} = 3."
        return ""
