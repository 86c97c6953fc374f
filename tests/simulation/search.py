"""Running a plan, and cutting one that fails down to what makes it fail."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from unittest import mock

from curupira_sdk._runtime import child

from . import bare, launcher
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
    installed = Machine(postgres).installed(new_ledger="new ledger" in plan)
    with installed as machine, ExitStack() as patches:
        world = World(plan, machine)
        children = mock.patch.object(
            child, "Child", lambda *_, **__: Child(machine, world.extension)
        )
        for patch in (children, *launcher.patches(world), *bare.patches(world)):
            patches.enter_context(patch)
        try:
            world.live()
        except Violation as found:
            violation = found.with_traceback(None)
    return Result(plan, violation, machine.trace, world.safety.used, len(world.safety.runs))


def shrink(result, postgres=None):
    """The same rule broken, with fewer steps, faults, features, hosts and items."""

    def attempt(plan):
        nonlocal result
        tried = run(plan, postgres)
        if tried.violation and tried.violation.rule == result.violation.rule:
            result = tried

    for size in (8, 3, 1):
        for index in reversed(range(0, len(result.plan.steps), size)):
            steps = result.plan.steps
            attempt(replace(result.plan, steps=steps[:index] + steps[index + size :]))
    for index, step in enumerate(result.plan.steps):
        if step.faults:
            steps = list(result.plan.steps)
            steps[index] = replace(step, faults=())
            attempt(replace(result.plan, steps=tuple(steps)))
    for trait in FEATURES:
        if trait in result.plan:
            attempt(result.plan.without(trait))
    attempt(replace(result.plan, hosts=result.plan.hosts[:1]))
    for items in reversed(range(1, result.plan.items)):
        attempt(replace(result.plan, items=items))
    return result
