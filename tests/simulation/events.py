"""What happens between processes. Each function is named after one of the plan's EVENTS."""

from dataclasses import replace

from . import problems, verdicts
from .history import tick
from .safety import DAY

_WAITS = (20, 45, 70, 310, 660, 660, 1100, 3700, 7300, DAY + 60, 9 * DAY, 100 * DAY)


def kill_host(world, host, chance):
    if chance.random() < 0.5:
        return world.kill(host)
    world.machine.say(f"{host.name} is killed, and its agents work on")
    world.orphans += [(host, run) for run in host.stop()]


def ctrl_c(world, host, chance):
    world.machine.say(f"{host.name} gets Ctrl-C")
    for run in list(host.runs):
        if run.working:
            host.end(run, "is interrupted")
        host.see_out(run)
    host.stop()


def break_host(world, host, chance):
    host.broken = not host.broken
    world.machine.say(f"{host.name} {'cannot' if host.broken else 'can'} clone")


def wait(world, host, chance):
    for one in world.hosts if "fair weather" in world.plan else ():
        while one.admitted:  # no clone takes that long
            one.start(one.admitted[0])
    world.wait(chance.choice(_WAITS))


def busy_spell(world, host, chance):
    """Several tasks from end to end, which single steps would take too long to get through."""
    lease = world.plan.lease
    is_alone = "usage limit" in world.plan and len(world.source.jobs) == 1  # so it meets them all
    for _ in range(chance.choice([1, 2, 3]) + 5 * is_alone):
        host.cycle(1, chance.choice(world.endings))
        world.wait(
            chance.choice([70, 1000, 1000, 4000] if host.model else [70, lease + 60, lease + 60])
        )
    for one in host, chance.choice(world.hosts):  # the second meets the agents of the first
        one.fill()


def long_task(world, host, chance):
    """An agent outlasts its lease, and its own host has the first round after that."""
    host.fill()
    world.wait(world.plan.lease + 60)
    for one in host, chance.choice(world.hosts):
        one.fill()


def wrong_clock(world, host, chance):
    world.wait(0)
    host.skew = 0 if host.skew else chance.choice([-1, 1]) * chance.choice([900, 400 * DAY])
    world.machine.say(f"{host.name}'s clock is now off by {host.skew} s")


def source_error(world, host, chance):
    if chance.random() < 0.5:
        host.fill()  # so that agents are at work
    world.extension.broken = "the answer"
    host.fill()
    world.extension.broken = None


def new_item(world, host, chance):
    world.machine.say(f"{world.source.add()} comes into the source")


def close_item(world, host, chance):
    job = chance.choice(list(world.source.jobs.values()))
    world.machine.say(f"{job} leaves the source")
    job.open = False


def touch_item(world, host, chance):
    job = chance.choice(list(world.source.jobs.values()))
    world.machine.say(f"{job} changes in the source")
    job.changed = tick()


def unwanted_item(world, host, chance):
    """`on_started` may raise `Skip` for the next task."""
    host.take_offers()
    if host.admitted:
        host.start(host.admitted[0], chance, "hook skips")


def crashing_item(world, host, chance):
    job = chance.choice(list(world.source.jobs.values()))
    world.machine.say(f"from now on, on_finished of {job} kills its process")
    job.crashes_hook = True


def edit(world, host, chance):
    names = _some_automations(world, chance)
    rewords = chance.random() < 0.45
    page = chance.choice([50, 100] if rewords else [None, 20, 50, 100])
    if chance.random() < 0.6:
        host.fill()  # so that the edit finds tasks under way
    for name in names:
        world.edit(name, page=page, **_new_prompt(name) if rewords else {})
    _may_restart(world, host, chance)


def edit_prompt(world, host, chance):
    for name in _some_automations(world, chance):
        world.edit(name, **_new_prompt(name))
    _may_restart(world, host, chance)


def edit_policy(world, host, chance):
    policies = {"task_retries": [None, 1, 2], "task_daily_limit": [None, 1, 3]}
    policies |= {"task_daily_cost": [None, 3, 6], "task_must_change": [None, True]}
    policy = chance.choice(list(policies))
    for name in _some_automations(world, chance):
        world.edit(name, **{policy: chance.choice(policies[policy])})
    _may_restart(world, host, chance)


def _some_automations(world, chance):
    return list(world.tables) if chance.random() < 0.3 else [chance.choice(list(world.tables))]


def _new_prompt(name):
    return {"prompt": f"Do it better, {name}"}


def _may_restart(world, host, chance):
    """An edit takes effect at each host's next start."""
    if "fair weather" not in world.plan and chance.random() < 0.7:
        world.kill(host)


def upgrade(world, host, chance):
    old = world.extension.version
    changes = [{"wider": True}, {"page": 70 - old.page}, {"on_started": not old.on_started}]
    changes += [{"on_finished": not old.on_finished}]
    changes += [{"scoped": True}] * ("task_key" not in world.plan)
    change = chance.choice(changes)
    world.machine.say(f"the extension is upgraded: {change}")
    world.extension.install(replace(old, **change))
    for job in world.source.jobs.values():
        job.unreported &= world.extension.version.on_finished


def dry_run(world, host, chance):
    if world.machine.now >= world.machine.away_until:  # a dry run hides no error
        host.dry_run()


def status(world, host, chance):
    verdicts.check_states(world, host, problems.listed(world, host))


def lose_ledger(world, host, chance):
    world.machine.say("the ledger is lost")
    world.machine.new_ledger()
    world.safety.ledger_lost = tick()
    world.safety.breakers.may_have_closed()
    world.safety.pauses.clear()
    world.forget_the_scopes()
    for job in world.source.jobs.values():
        job.dropped, job.skipped, job.wanted, job.unreported = tick(), 0, False, False
        job.dropped_in = None
