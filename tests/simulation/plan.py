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
    "task_retries": 0.4,
    "cursor": 0.25,
    "task_daily_limit": 0.2,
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
    "expired login": 0.1,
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
    "failed agent": 0.6,
}
# These come between processes.
EVENTS = {
    "kill host": 0.5,
    "ctrl-c": 0.2,
    "break host": 0.25,
    "wait": 0.85,
    "wrong clock": 0.12,
    "new item": 0.6,
    "close item": 0.25,
    "crashing item": 0.1,
    "edit": 0.3,
    "upgrade": 0.3,
    "dry run": 0.15,
    "tasks retry": 0.25,
    "tasks forget": 0.15,
    "tasks skip": 0.1,
    "tasks resume": 0.1,
    "tasks reset-cursor": 0.1,
    "touch item": 0.2,
    "lose ledger": 0.06,
}
TRAITS = FEATURES | FAULTS | EVENTS
_WEIGHTS = {"wait": 6, "new item": 2, "kill host": 2}
_NEED_THE_AUTHORS_KEY = {"repeat_after", "cursor", "lock", "scope", "binary keys"}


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
    pace: int  # seconds between rounds, once the faults have stopped
    steps: tuple[Step, ...]

    def __contains__(self, trait):
        assert trait in TRAITS, trait
        return trait in self.traits

    def without(self, trait):
        off = {"repeat_after": None} if trait == "repeat_after" else {}
        off |= {"retries": 0} if trait == "task_retries" else {}
        off |= {"daily_limit": None} if trait == "task_daily_limit" else {}
        return replace(self, traits=self.traits - {trait}, **off)

    def __str__(self):
        hosts = "; ".join(
            f"{name} has {host.workers} worker(s), batch {host.batch}{', --watch' * host.watch}"
            for name, host in zip("ABC", self.hosts, strict=False)
        )
        numbers = ("items", "lease", "repeat_after", "retries", "daily_limit", "pace")
        return (
            f"hosts: {hosts}\n"
            f"with: {', '.join(name for name in FEATURES if name in self) or 'nothing optional'}\n"
            + ", ".join(f"{name} {value}" for name in numbers if (value := getattr(self, name)))
        )


def choose(seed, without=()):
    chance = Random(seed)
    traits = {name for name, share in TRAITS.items() if chance.random() < share} - set(without)
    if "task_key" in traits:
        traits -= _NEED_THE_AUTHORS_KEY
    if "repeat_after" in traits:  # the host prefers the first automation, whatever it offers
        traits -= {"two projects", "two labels", "cursor"}
    if "expired login" in traits:  # it takes a while to open the breaker, and to try it
        traits = traits - {"task_daily_limit", "task_backlog"} | {"launcher", "wait"}
    if "two projects" in traits:
        traits -= {"two labels"}
    hosts = tuple(
        HostPlan(chance.choice([1, 1, 2, 3]), chance.choice([1, 2, 3, 6]), chance.random() < 0.7)
        for _ in range(chance.choice([1, 1, 2, 2, 3]))
    )
    faults = [name for name in FAULTS if name in traits]
    events = [name for name in EVENTS if name in traits]
    weights = [_WEIGHTS.get(name, 1) for name in events]
    roughness = chance.choice([0.1, 0.25, 0.6])

    length = 50 if "expired login" in traits else chance.choice([8, 15, 25, 40])

    def step():
        host, own = chance.randrange(len(hosts)), chance.getrandbits(32)
        if events and chance.random() < 0.25:
            return Step(chance.choices(events, weights)[0], host, own)
        struck = chance.sample(faults, min(len(faults), 2)) if chance.random() < roughness else ()
        return Step("work", host, own, tuple(struck))

    return Plan(
        seed=seed,
        traits=frozenset(traits),
        hosts=hosts,
        items=5 if "expired login" in traits else chance.choice([1, 1, 2, 2, 3, 4, 7]),
        lease=7200 if "task_key" in traits else chance.choice([300, 1000, 7200]),
        repeat_after=chance.choice([900, 3600]) if "repeat_after" in traits else None,
        retries=chance.choice([1, 2]) if "task_retries" in traits else 0,
        daily_limit=chance.choice([1, 2, 3]) if "task_daily_limit" in traits else None,
        pace=20 if chance.random() < 0.15 else 660,
        steps=tuple(step() for _ in range(length)),
    )
