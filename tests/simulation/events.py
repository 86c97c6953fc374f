"""What happens between processes. Each function is named after one of the plan's EVENTS."""

from dataclasses import replace

from .history import tick
from .records import Records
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
            host.end(run, "interrupted")
        host.finish(run)
    host.stop()


def break_host(world, host, chance):
    host.broken = not host.broken
    world.machine.say(f"{host.name} {'cannot' if host.broken else 'can'} clone")


def wait(world, host, chance):
    world.wait(chance.choice(_WAITS))


def wrong_clock(world, host, chance):
    world.wait(0)
    host.skew = 0 if host.skew else chance.choice([-1, 1]) * chance.choice([900, 400 * DAY])
    world.machine.say(f"{host.name}'s clock is now off by {host.skew} s")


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


def crashing_item(world, host, chance):
    job = chance.choice(list(world.source.jobs.values()))
    world.machine.say(f"from now on, on_finished of {job} kills its process")
    job.crashes_hook = True


def edit(world, host, chance):
    """It takes effect at each host's next start."""
    name, page = chance.choice(list(world.tables)), chance.choice([None, 20, 50, 100])
    table = {key: value for key, value in world.tables[name].items() if key != "page"}
    # With a new prompt too, only its being new shows that a table has replaced another.
    if len(world.tables) == len(world.hosts) == 1 and not world.edited and chance.random() < 0.4:
        page, table["prompt"] = 7, "Do it better"
    elif table["prompt"] == "Do it better":
        return
    world.edited = True
    world.tables = world.tables | {name: table | ({"page": page} if page else {})}
    world.current = {}
    world.machine.say(f"the settings of {name} now have page = {page}")
    if chance.random() < 0.7:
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


def lose_ledger(world, host, chance):
    world.machine.say("the ledger is lost")
    world.machine.new_ledger()
    world.safety.ledger_lost = tick()
    world.records = Records("scope" in world.plan)
    world.current, world.rows = {}, {}
    # A task that is under way writes to its old scope in the new ledger.
    in_use = [task[1] for one in world.hosts for task in one.admitted]
    in_use += [run.record for one in world.hosts for run in one.runs]
    world.scopes = {id: record for id, record in world.scopes.items() if record in in_use}
    for job in world.source.jobs.values():
        job.dropped, job.skipped, job.wanted, job.unreported = tick(), 0, False, False
        job.dropped_in = None
