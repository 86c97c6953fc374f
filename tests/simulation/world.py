"""The hosts, their settings, and the steps of a plan."""

import json
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random

from . import calm, commands, events
from .extension import Extension, Source, WiderItem
from .history import WITH_NO_ROW, Violation, tick
from .hosts import SteppedHost
from .owners import Owners
from .records import Record, Records
from .safety import Safety

_ENDINGS = {
    "expired login": ["fails"],
    "usage limit": ["is refused", *["is refused midway"] * 3],
    "broken check": ["does poor work"],
    "idle agents": ["changes nothing"],
    "mute agents": WITH_NO_ROW,
}


@dataclass
class Round:
    is_whole: bool  # no fault can cut it short
    records: dict = field(default_factory=dict)  # by the automation's name
    feeds: dict = field(default_factory=dict)  # likewise


class World:
    def __init__(self, plan, machine):
        self.plan, self.machine, self.chance = plan, machine, Random(plan.seed)
        self.source = Source(plan)
        self.safety = Safety(plan, machine, self.source)
        self.extension = Extension(plan, machine, self.source, self.safety)
        self.tables = _tables(plan)
        self.hosts = [SteppedHost(self, *one) for one in zip("ABC", plan.hosts, strict=False)]
        lasting = [ending for name in _ENDINGS if name in plan for ending in _ENDINGS[name]]
        self.endings = lasting or ["succeeds"]  # of an agent that meets no other fault
        self.calm_since = 0
        self.sent = set()  # the pairs of every `onStarted`
        self.records, self.owners = Records(always_scoped="scope" in plan), Owners()
        self.current = {}  # the record of each of `tables`, once it has been polled
        self.orphans = []  # (host, run), of agents that outlive their host
        self.awaiting = []  # the runs whose verdict is pending
        self.polled = defaultdict(list)  # by automation: each record that it has had
        self.scopes = {}  # the record of each id
        self.rows = {}  # what `tasks list` would show: (scope, key) -> (job, record)
        self.rounds_cut_short = self.rounds_since_edit = 0
        self.has_had_a_cap = "task_daily_cost" in plan
        self.resumed = 0  # the last `tasks resume`
        self.last_exit_code = 0  # of an operator's command
        self._edits = defaultdict(set)  # by automation: the keys that have been edited
        next(iter(self.source.jobs.values())).kills_host = "killer item" in plan

    @property
    def has_new_settings(self):
        return any("page" in edits for edits in self._edits.values())

    @property
    def is_limited(self):
        return any("daily" in name for table in self.tables.values() for name in table)

    def live(self):
        for step in self.plan.steps:
            host, chance = self.hosts[step.host % len(self.hosts)], Random(step.seed)
            if step.action == "work":
                if self.orphans and chance.random() < 0.2:
                    self.end_orphan(chance)
                host.work(chance, step.faults)
            else:
                name = step.action.replace(" ", "_").replace("-", "_")
                module = commands if name.startswith("tasks_") else events
                getattr(module, name.removeprefix("tasks_"))(self, host, chance)
                if module is commands:
                    commands.check_that_it_hid_nothing(self, host)
                    if chance.random() < 0.4:  # what follows from it, at once
                        host.fill()
            self.wait(1)
        calm.live(self)

    def wait(self, seconds):
        self.machine.sleep(seconds)
        if any(host.skew for host in self.hosts):
            self.safety.clock_wrong_until = self.machine.now + 1000  # past the end of this step

    def edit(self, name, **changes):
        self.machine.say(f"automation {name} is edited: {changes}")
        table = {key: value for key, value in (self.tables[name] | changes).items() if value}
        self.rounds_since_edit = 0
        self.tables, self.current = self.tables | {name: table}, {}
        self.has_had_a_cap |= "task_daily_cost" in table
        (edits := self._edits[name]).update(changes)
        if "page" in edits and "prompt" in edits:
            self.source.strands.add(_source_of(table))

    def continue_scope(self, name, scope):
        """An operator is told that this is the id of the scope which that automation had."""
        ours = self.polled[name]
        record = self.scopes.get(scope) or (ours[0] if len(ours) == 1 else None)
        if record and record not in ours and not self.safety.ledger_lost:
            raise Violation("edit", f"automation {name} is told to go on with {record}")
        if not record:  # no offer has shown whose it is
            record = Record(f"scope {scope}", self.tables[name]["project"])
            for one in (record, *ours):
                one.certain = False
        self.records.name(record, scope)

    def forget_the_scopes(self):
        """With the ledger. A task that is under way writes to its old scope in the new one."""
        self.records, self.owners = Records("scope" in self.plan), Owners()
        self.current, self.rows = {}, {}
        in_use = [task.record for one in self.hosts for task in one.admitted]
        in_use += [run.record for run in self.safety.runs if not run.recorded]
        self.scopes = {id: record for id, record in self.scopes.items() if record in in_use}
        self.polled.clear()
        for host in self.hosts:
            host.last_records = {}

    def race(self, host, chance):
        """Some steps of another host, in the middle of one of this host's processes."""
        extension = self.extension
        inside = extension.read_to_the_end, extension.feeds, extension.has_slipped
        if others := [other for other in self.hosts if other is not host]:
            other = chance.choice(others)
            for _ in range(chance.choice([1, 2, 4])):
                other.work(chance)
        extension.read_to_the_end, extension.feeds, extension.has_slipped = inside

    def go_on_without(self, host, chance):
        """Minutes pass, in which another host may do the very task that this one has admitted."""
        self.wait(chance.choice([45, 700]))
        if others := [other for other in self.hosts if other is not host]:
            chance.choice(others).cycle(
                1, chance.choice(["fails", "is interrupted", *self.endings])
            )
            self.wait(70)

    @contextmanager
    def round(self, host, fault):
        extension = self.extension
        extension.has_slipped = False
        round = Round(not fault and self.machine.now >= self.machine.away_until)
        self.rounds_cut_short += not round.is_whole
        self.rounds_since_edit += round.is_whole and host.tables is self.tables
        self.safety.first_round = self.safety.first_round or tick()
        automations, extension.feeds, extension.read_to_the_end = host.model.automations, {}, []
        for automation in automations:
            name, table = automation.name, automation.table
            arguments = tuple(automation.polled_with[one] for one in ("project", "label", "page"))
            record, is_new = self.records.place(table, arguments, extension.version.scoped)
            round.records[name] = record
            round.feeds[name] = extension.feeds[arguments] = self.owners.polled(table, arguments)
            if is_new and name in host.had_to_ask and "task_scope" not in table:
                record.unasked = round.is_whole
            if record not in (had := self.polled[name]):
                self.source.strands |= {_source_of(table)} if had else set()
                had.append(record)
            if host.tables is self.tables:
                self.current[arguments[:2]] = record
        yield round
        for automation in automations:
            table, record = automation.table, round.records[automation.name]
            if not round.is_whole:
                self.records.cut_short(table)
                self.owners.cut_short(table)
            elif _source_of(table) in extension.read_to_the_end:
                record.backlog_read = record.backlog_read or tick()
        if round.is_whole:
            host.last_records = round.records

    def record_of(self, job):
        return self.current.get((job.project, job.label))

    def offered(self, host, offer, round):
        job, name = self.source.jobs[offer.values["name"]], offer.automation.name
        task = json.loads(offer.values["_task"])
        record = self.scopes.setdefault(task["scope"], ours := round.records[name])
        if record is not ours and ours.certain and not self.safety.ledger_lost:
            raise Violation("scope", f"{job} of {record} was offered by an automation of {ours}")
        if offer.values.get("url", WiderItem.url) != WiderItem.url:
            raise Violation("field", f"{job} was offered with no default for its new field")
        self.rows[task["scope"], task["key"]] = job, record
        in_doubt = self.extension.default_has_moved  # it may make two automations' arguments equal
        self.owners.offered(job, record, offer.automation, round.feeds[name], in_doubt=in_doubt)
        self.safety.breakers.offered(job, record, host.node)
        return record

    def kill(self, host):
        if host.model:
            self.machine.say(f"{host.name} is killed, with its agents")
        host.die()

    def end_orphan(self, chance):
        host, run = self.orphans.pop(0)
        host.end(run, "fails" if chance.random() < 0.2 else chance.choice(self.endings))


def _source_of(table):
    return table["project"], table.get("label", "x")


def _tables(plan):
    tables = {"a": {"project": "api"}}
    if "two projects" in plan:
        tables["b"] = {"project": "web"}
    if "two labels" in plan:
        tables["b"] = {"project": "api", "label": "y"}
    for name, table in tables.items():
        table["prompt"] = f"Do it as {name} would"
        table |= {"task_scope": f"of-{name}"} if "task_scope" in plan else {}
        table |= {"task_retries": plan.retries} if plan.retries else {}
        table |= {"task_daily_limit": plan.daily_limit} if plan.daily_limit else {}
        table |= {"task_daily_cost": plan.daily_cost} if plan.daily_cost else {}
        table |= {"task_must_change": True} if "task_must_change" in plan else {}
        table |= {"task_backlog": "skip"} if "task_backlog" in plan else {}
        table |= {"task_key": "id"} if "task_key" in plan else {}
    return tables
