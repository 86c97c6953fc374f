"""What a seed chooses. Each seed turns on only some of the traits, since a world in which
everything goes wrong at once never gets far enough to show a subtle fault."""

from dataclasses import dataclass, replace
from random import Random

# Each with the share of seeds that have it.
FEATURES = {
    "on_started": 0.6,
    "on_finished": 0.5,
    "repeat_after": 0.15,
    "launcher": 0.55,
    "one bare host": 0.2,
    "unseen host": 0.2,
    "task_retries": 0.4,
    "cursor": 0.25,
    "task_daily_limit": 0.2,
    "task_daily_cost": 0.12,
    "task_must_change": 0.08,
    "task_backlog": 0.12,
    "lock": 0.25,
    "scope": 0.3,
    "task_scope": 0.15,
    "task_key": 0.08,
    "two projects": 0.15,
    "two labels": 0.12,
    "hiding hooks": 0.5,
    "changing fields": 0.4,
    "changing order": 0.25,
    "binary keys": 0.05,
    "one machine": 0.15,
    "new ledger": 0.1,
    "tasks why": 0.15,
    "slow checkout": 0.15,
    "plain hook": 0.15,
    "silent agents": 0.1,
    "fair weather": 0.05,
    # Each of these lasts until the faults stop.
    "expired login": 0.06,
    "usage limit": 0.08,
    "broken check": 0.03,
    "idle agents": 0.04,
    "mute agents": 0.04,
    "killer item": 0.07,
    "siege": 0.08,
}
# These strike inside a process.
FAULTS = {
    "kill": 0.5,
    "outage": 0.3,
    "blip": 0.25,
    "lost reply": 0.2,
    "race": 0.5,
    "veto": 0.35,
    "hook error": 0.3,
    "rate limit": 0.25,
    "failed checkout": 0.3,
    "hang": 0.15,
    "hook skips": 0.15,
    "failed agent": 0.6,
    "refused agent": 0.25,
    "idle agent": 0.4,
    "poor work": 0.25,
}
# These come between processes.
EVENTS = {
    "kill host": 0.5,
    "ctrl-c": 0.2,
    "break host": 0.25,
    "wait": 0.85,
    "busy spell": 0.1,
    "long task": 0.1,
    "wrong clock": 0.12,
    "source error": 0.12,
    "new item": 0.6,
    "close item": 0.25,
    "unwanted item": 0.05,
    "crashing item": 0.1,
    "edit": 0.3,
    "edit prompt": 0.25,
    "edit policy": 0.2,
    "upgrade": 0.3,
    "dry run": 0.15,
    "tasks retry": 0.25,
    "tasks forget": 0.15,
    "tasks skip": 0.1,
    "tasks cancel": 0.15,
    "tasks skip all": 0.05,
    "tasks retry all": 0.05,
    "status": 0.3,
    "tasks pause": 0.1,
    "tasks resume": 0.1,
    "tasks reset-cursor": 0.1,
    "touch item": 0.2,
    "lose ledger": 0.06,
}
TRAITS = FEATURES | FAULTS | EVENTS
_WEIGHTS = {"wait": 6, "busy spell": 6, "new item": 2, "edit": 2, "kill host": 2}
_WEIGHTS |= {f"tasks {action}": 2 for action in ("retry", "forget", "skip", "cancel")}
_AT_LEAST_ONCE = ("source error", "tasks skip all", "tasks retry all", "tasks resume")
_AT_LEAST_ONCE += ("long task", "unwanted item", "tasks pause")
_NEED_THE_AUTHORS_KEY = {"repeat_after", "cursor", "lock", "scope", "binary keys"}
_EVERY_AGENT_FAILS = {"expired login", "usage limit", "broken check", "idle agents", "mute agents"}
_TROUBLES = {*FAULTS, *_EVERY_AGENT_FAILS, "killer item", "siege", "silent agents"} - {"race"}
_TROUBLES |= {"kill host", "ctrl-c", "break host", "wrong clock", "crashing item", "edit"}
_TROUBLES |= {
    "source error",
    "slow checkout",
    "lose ledger",
    "tasks skip all",
    "tasks retry all",
    "long task",
}


@dataclass(frozen=True)
class Step:
    """A step has its own seed, so that taking one out changes the others little."""

    action: str  # "work", or one of EVENTS
    host: int
    seed: int
    faults: tuple[str, ...] = ()  # the first that applies to what the host does next


@dataclass(frozen=True)
class HostPlan:
    workers: int
    batch: int
    watch: bool


@dataclass(frozen=True)
class Plan:
    seed: int
    traits: frozenset[str]
    hosts: tuple[HostPlan, ...]
    items: int
    lease: int
    repeat_after: int | None
    retries: int
    daily_limit: int | None
    daily_cost: int | None
    pace: int  # seconds between rounds, once the faults have stopped
    steps: tuple[Step, ...]

    def __contains__(self, trait):
        assert trait in TRAITS, trait
        return trait in self.traits

    def without(self, trait):
        off = {"repeat_after": None} if trait == "repeat_after" else {}
        off |= {"retries": 0} if trait == "task_retries" else {}
        off |= {"daily_limit": None} if trait == "task_daily_limit" else {}
        off |= {"daily_cost": None} if trait == "task_daily_cost" else {}
        return replace(self, traits=self.traits - {trait}, **off)

    def __str__(self):
        hosts = "; ".join(
            f"{name} has {host.workers} worker(s), batch {host.batch}{', --watch' * host.watch}"
            for name, host in zip("ABC", self.hosts, strict=False)
        )
        numbers = ("items", "lease", "repeat_after", "retries", "daily_limit", "daily_cost", "pace")
        return (
            f"hosts: {hosts}\n"
            f"with: {', '.join(name for name in FEATURES if name in self) or 'nothing optional'}\n"
            + ", ".join(f"{name} {value}" for name in numbers if (value := getattr(self, name)))
        )


def _agreeing(traits):
    """Less those that cannot go together, and with those that others need."""
    if "fair weather" in traits:
        traits = traits - _TROUBLES | {"status", "launcher"}
    if "task_key" in traits:
        traits -= _NEED_THE_AUTHORS_KEY
    if "repeat_after" in traits:  # the host prefers the first automation, whatever it offers
        traits -= {"two projects", "two labels", "cursor"}
    if traits & _EVERY_AGENT_FAILS:  # it takes a while to open the breaker, and to try it
        traits = traits - {"task_backlog", "unseen host"} | {"busy spell"}
    if "usage limit" in traits:
        traits |= {"launcher"}
    elif "mute agents" in traits:
        traits -= {"launcher"}
    traits -= {"unseen host" if "launcher" in traits else "one bare host"}
    if "broken check" in traits:
        traits = traits - {"plain hook"} | {"on_finished"}
    if "killer item" in traits:
        traits |= {"busy spell"}
    if "idle agents" in traits:
        traits |= {"task_must_change"}
    if "two projects" in traits:
        traits -= {"two labels"}
    return traits


def choose(seed, without=()):
    chance = Random(seed)
    traits = {name for name, share in TRAITS.items() if chance.random() < share} - set(without)
    traits = _agreeing(traits)
    workers = [1, 2, 2, 3] if traits & {"lock", "busy spell"} else [1, 1, 2, 3]
    hosts = tuple(
        HostPlan(chance.choice(workers), chance.choice([1, 2, 3, 6]), chance.random() < 0.7)
        for _ in range(chance.choice([2, 3] if "slow checkout" in traits else [1, 1, 2, 2, 3]))
    )
    faults = [name for name in FAULTS if name in traits]
    events = [name for name in EVENTS if name in traits]
    weights = [_WEIGHTS.get(name, 1) for name in events]
    roughness = chance.choice([0.1, 0.25, 0.6])

    length = chance.choice([12, 18] if "busy spell" in traits else [6, 12, 18, 30])

    def step():
        host, own = chance.randrange(len(hosts)), chance.getrandbits(32)
        if events and chance.random() < 0.25:
            return Step(chance.choices(events, weights)[0], host, own)
        struck = chance.sample(faults, min(len(faults), 2)) if chance.random() < roughness else ()
        return Step("work", host, own, tuple(struck))

    steps = [step() for _ in range(length)]
    for name in (name for name in _AT_LEAST_ONCE if name in traits):
        steps[index] = replace(steps[index := chance.randrange(length)], action=name, faults=())

    return Plan(
        seed=seed,
        traits=frozenset(traits),
        hosts=hosts,
        items=chance.choice([1, 1, 2, 4, 4])
        if "busy spell" in traits
        else chance.choice([1, 1, 2, 2, 3, 4, 6]),
        lease=7200 if "task_key" in traits else chance.choice([300, 1000, 7200]),
        repeat_after=chance.choice([900, 3600]) if "repeat_after" in traits else None,
        retries=chance.choice([1, 2]) if "task_retries" in traits else 0,
        daily_limit=chance.choice([1, 2, 3]) if "task_daily_limit" in traits else None,
        daily_cost=chance.choice([3, 6]) if "task_daily_cost" in traits else None,
        pace=20 if chance.random() < 0.15 else 660,
        steps=tuple(steps),
    )
