"""Running a plan, and cutting one that fails down to what makes it fail."""

from collections import Counter
from dataclasses import dataclass, replace
from unittest import mock

from curupira_sdk._runtime import child

from .history import Violation
from .machine import EPOCH, Machine
from .plan import FEATURES, Plan
from .wires import Child
from .world import World


@dataclass
class Result:
    plan: Plan
    violation: Violation | None
    trace: list
    reasons: Counter  # for which keys ran again
    agents: int

    def __str__(self):
        lines = [f"seed {self.plan.seed}", str(self.plan), ""]
        for moment, text in self.trace:
            days, seconds = divmod(int(moment - EPOCH), 86400)
            when = f"{days}d {seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
            lines.append(f"{when:>13}  {text}")
        if len(lines) > 160:
            lines[120:-30] = ["..."]
        return "\n".join([*lines, "", str(self.violation or "No promise was broken.")])


def run(plan, postgres=None):
    """`postgres` is the URL of a database, in which each ledger gets a schema."""
    violation = None
    with Machine(postgres).installed() as machine:
        world = World(plan, machine)
        start_child = lambda *_, **__: Child(machine, world.extension.app)  # noqa: E731
        try:
            with mock.patch.object(child, "Child", start_child):
                world.live()
        except Violation as found:
            violation = found.with_traceback(None)
    return Result(plan, violation, machine.trace, world.safety.used, len(world.safety.runs))


def shrink(result, postgres=None):
    """The same rule broken, with no step, fault, feature, host or item that it can do without."""
    while True:
        before = result
        for index in reversed(range(len(result.plan.steps))):
            result = _first_failing(result, _without_step(result.plan, index), postgres)
        result = _first_failing(result, _simpler(result.plan), postgres)
        if result is before:
            return result


def _first_failing(result, plans, postgres):
    for plan in plans:
        tried = run(plan, postgres)
        if tried.violation and tried.violation.rule == result.violation.rule:
            return tried
    return result


def _without_step(plan, index):
    before, step, after = plan.steps[:index], plan.steps[index], plan.steps[index + 1 :]
    yield replace(plan, steps=before + after)
    if step.faults:
        yield replace(plan, steps=(*before, replace(step, faults=()), *after))


def _simpler(plan):
    yield from (plan.without(trait) for trait in FEATURES if trait in plan)
    if len(plan.hosts) > 1:
        yield replace(plan, hosts=plan.hosts[:-1])
    if plan.items > 1:
        yield replace(plan, items=plan.items - 1)
    if plan.pace < 660:
        yield replace(plan, pace=660)
