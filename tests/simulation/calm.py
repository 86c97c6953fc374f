"""After the steps: the faults stop, and all that is due must get done."""

import math
from random import Random

from . import commands, problems, progress
from .history import Violation
from .safety import DAY, HOUR


def live(world):
    """The first host is healthy and is not restarted. The others may stay broken for ever."""
    machine, chance, healthy = world.machine, Random(world.plan.seed), world.hosts[0]
    others = _stop_the_faults(world, chance)
    if "siege" in world.plan:
        while others:  # or their agents would be at work for ever
            world.kill(others.pop())
        problems.siege(world, healthy, chance)
        world.wait(DAY + HOUR)
    world.calm_since, healthy.ignores_a_claimed_task = machine.now, False
    due = _rounds(world, healthy, others)
    if due and healthy.ignores_a_claimed_task:  # for all the SDK can tell, an agent has it
        world.wait(DAY)
        due = _rounds(world, healthy, others)
    for job, why in due.items():
        raise Violation("progress", f"{job} is still due after its rounds: {why}")
    machine.say("NOTHING IS DUE")
    for seconds in (0, 2 * DAY):  # so any repeat that has been planned comes to light
        world.wait(seconds)
        healthy.cycle(1)
        if not seconds:
            world.kill(healthy)
    problems.check_that_all_can_be_mended(world, healthy)


def _stop_the_faults(world, chance):
    """Returns the hosts that go on beside the first."""
    healthy = world.hosts[0]
    world.machine.say("THE FAULTS STOP")
    world.endings, healthy.broken = ["succeeds"], False
    for job in world.source.jobs.values():
        job.crashes_hook = job.kills_host = False
    while world.orphans:
        world.end_orphan(chance)
    others = [host for host in world.hosts[1:] if host.model and chance.random() < 0.7]
    for host in world.hosts:
        if host.tables is not world.tables or host not in (healthy, *others):
            world.kill(host)
        host.skew = 0
    if math.inf in world.safety.pauses.values():  # the others must end by themselves
        world.machine.sleep(max(world.machine.away_until - world.machine.now, 0))
        commands.end_pauses(world, healthy)
    world.wait(DAY + HOUR)
    return others


def _rounds(world, healthy, others):
    """Returns what is still due after as many rounds as the manual states."""
    machine = world.machine
    rounds, counted = progress.most_rounds(len(world.source.jobs)), machine.now
    while (due := problems.settle(world, healthy, progress.due(world))) and rounds:
        for host in others:
            host.cycle(0)
        healthy.cycle(DAY + 60 if world.is_limited else world.plan.pace)
        if machine.now >= counted + progress.ROUND_SECONDS:
            rounds, counted = rounds - 1, machine.now
    return due
