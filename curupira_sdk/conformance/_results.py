"""What a run found, and the verdict that follows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, get_args

from .._display.text import count
from .._host.faults import HostError
from ._cases import Case

# A status that fails the run is "failed" or "fixed": a known failure that now passes.
Status = Literal["failed", "fixed", "warning", "known", "passed", "not-run", "skipped"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass
class Result:
    case: Case
    status: Status
    faults: list[HostError] = field(default_factory=list)
    why_not_run: str = ""


@dataclass
class Report:
    target: str
    strict: bool = False
    replay: bool = False
    results: list[Result] = field(default_factory=list)
    polled: dict[str, int] = field(default_factory=dict)  # items, by automation
    unpolled: dict[str, str] = field(default_factory=dict)  # why, by trigger
    long_prompts: dict[str, str] = field(default_factory=dict)  # a warning, by automation
    hooks: bool = False  # asked for
    tasks: int = 0  # whose hooks were sent
    excused: bool = False  # a MUST is broken, but the user has skipped or listed it

    def having(self, *statuses: str) -> list[Result]:
        return [result for result in self.results if result.status in statuses]

    @property
    def ok(self) -> bool:
        return not self.having("failed", "fixed") and not (self.strict and self.unpolled)

    @property
    def untried(self) -> str:
        if self.replay or not self.tasks:
            return ""
        return (
            "Not tried: what a hook does when its agent has succeeded or failed. No agent ran, so "
            'each outcome was "unknown". Cover the others in your own tests.'
        )

    @property
    def verdict(self) -> str:
        if self.replay:
            claim = "the replies are the same" if self.ok else "the replies differ"
        elif any(result.case.level == "must" for result in self.having("failed")):
            claim = "the host would fail on this extension"
        elif self.having("fixed"):
            claim = "a known failure now passes, so take it off the list"
        elif not self.ok:
            claim = "the host would run this extension, but --strict asks for more"
        elif self.excused:
            claim = "the host would fail on this extension, but only in ways that you have excused"
        elif self.having("skipped"):
            claim = "no fault was found in the chosen cases"
        elif not self.polled:
            claim = "the host would start this extension, but no trigger was polled"
        else:
            claim = f"the host would {'run' if self.tasks else 'preview'} this extension"
        if self.tasks:
            hooks = f"Hooks were tried on {count(self.tasks, 'task')}."
        else:
            hooks = (
                f"Hooks were not tried ({'no task came to them' if self.hooks else 'add --hooks'})."
            )
        return f"{'PASS' if self.ok else 'FAIL'}: {claim}. {hooks}"
