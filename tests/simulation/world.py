"""The steps of a plan, and the calm after them."""

import json
from contextlib import contextmanager
from random import Random

from . import commands, events, progress
from .extension import Extension, Source
from .history import Violation, tick
from .hosts import SteppedHost
from .records import Records
from .safety import DAY, Safety


class World:
    def __init__(self, plan, machine):
        self.plan, self.machine = plan, machine
        self.source = Source(plan)
        self.extension = Extension(plan, machine, self.source)
        self.safety = Safety(plan, machine, self.source)
        self.tables = _tables(plan)
        self.hosts = [SteppedHost(self, *one) for one in zip("ABC", plan.hosts, strict=False)]
        self.agents_fail = "expired login" in plan
        self.calm_since = 0
        self.sent = set()  # the pairs of every `onStarted`
        self.records = Records(always_scoped="scope" in plan)
        self.current = {}  # the record of each of `tables`, once it has been polled
        self.edited = False
        self.orphans = []  # (host, run), of agents that outlive their host
        self.scopes = {}  # the record of each id
        self.rows = {}  # what `tasks list` would show: (scope, key) -> (job, record)

    def live(self):
        for step in self.plan.steps:
            host, chance = self.hosts[step.host % len(self.hosts)], Random(step.seed)
            if step.action == "work":
                if self.orphans and chance.random() < 0.2:
                    self._end_orphan(chance)
                host.work(chance, step.faults)
            else:
                name = step.action.replace(" ", "_").replace("-", "_")
                module = commands if name.startswith("tasks_") else events
                getattr(module, name.removeprefix("tasks_"))(self, host, chance)
            self.wait(1)
        self._calm()

    def wait(self, seconds):
        self.machine.sleep(seconds)
        if any(host.skew for host in self.hosts):
            self.safety.clock_wrong_until = self.machine.now + 1000  # past the end of this step

    def race(self, host, chance):
        """Some steps of another host, in the middle of one of this host's processes."""
        inside = self.extension.read_to_the_end
        if others := [other for other in self.hosts if other is not host]:
            other = chance.choice(others)
            for _ in range(chance.choice([1, 2, 4])):
                other.work(chance)
        self.extension.read_to_the_end = inside

    @contextmanager
    def round(self, host, process):
        """Gives the record of each of the host's automations."""
        extension, records, new = self.extension, {}, []
        self.safety.first_round = self.safety.first_round or tick()
        for automation in host.model.automations:
            arguments = [automation.polled_with[name] for name in ("project", "label", "page")]
            record, is_new = self.records.place(
                automation.table, arguments, extension.version.scoped
            )
            records[automation.name] = record
            new += [record] * is_new
            if host.tables is self.tables:
                self.current[arguments[0], arguments[1]] = record
        has_run = self._has_run_keys()
        shaky = process.fault or self.machine.now < self.machine.away_until
        automations = host.model.automations
        extension.read_to_the_end = []
        yield records
        for automation in automations:
            table, record = automation.table, records[automation.name]
            if shaky:
                self.records.cut_short(table)
            elif (table["project"], table.get("label", "x")) in extension.read_to_the_end:
                record.backlog_read = record.backlog_read or tick()
        for record in new:
            record.silent = has_run and not shaky and "task_scope" not in process.said.getvalue()

    def _has_run_keys(self):
        return any(job.runs and not job.dropped for job in self.source.jobs.values())

    def record_of(self, job):
        return self.current.get((job.project, job.label))

    def offered(self, offer, record):
        job, table = self.source.jobs[offer.values["name"]], offer.automation.table
        ours = (job.project, job.label) == (table["project"], table.get("label", "x"))
        if not (ours or job.dropped):  # else the ledger may not know whose it is
            raise Violation("automation", f"{job} was offered to {offer.automation.name}")
        task = json.loads(offer.values["_task"])
        # A task that an edited table has inherited stays in the record in which it began.
        record = self.scopes.setdefault(task["scope"], record)
        self.rows[task["scope"], task["key"]] = job, record
        return record

    def _calm(self):
        """The first host is healthy and is not restarted. The others may stay broken for ever."""
        machine, chance, healthy = self.machine, Random(self.plan.seed), self.hosts[0]
        machine.say("THE FAULTS STOP")
        self.agents_fail = healthy.broken = False
        while self.orphans:
            self._end_orphan(chance)
        others = [host for host in self.hosts[1:] if host.model and chance.random() < 0.7]
        for host in self.hosts:
            if host.tables is not self.tables or host not in (healthy, *others):
                self.kill(host)
            host.skew = 0
        for job in self.source.jobs.values():
            job.crashes_hook = False
        self.wait(DAY + 3600)
        self.calm_since, healthy.ignores_a_claimed_task = machine.now, False
        due = self._rounds(healthy, others)
        if due and healthy.ignores_a_claimed_task:  # for all the SDK can tell, an agent has it
            self.wait(DAY)
            due = self._rounds(healthy, others)
        for job, why in due.items():
            raise Violation("progress", f"{job} is still due after its rounds: {why}")
        machine.say("NOTHING IS DUE")
        for seconds in (0, 2 * DAY):  # so any repeat that has been planned comes to light
            self.wait(seconds)
            healthy.cycle(1)
            self.kill(healthy)

    def _rounds(self, healthy, others):
        """Returns what is still due after as many rounds as the guide states."""
        rounds, counted = progress.most_rounds(len(self.source.jobs)), self.machine.now
        while (due := progress.due(self)) and rounds:
            for host in others:
                host.cycle(0)
            healthy.cycle(DAY + 60 if self.plan.daily_limit else self.plan.pace)
            if self.machine.now >= counted + progress.ROUND_SECONDS:
                rounds, counted = rounds - 1, self.machine.now
        return due

    def kill(self, host):
        if host.model:
            self.machine.say(f"{host.name} is killed, with its agents")
        for run in host.stop():
            run.working = False

    def _end_orphan(self, chance):
        host, run = self.orphans.pop(0)
        host.end(run, "failed" if self.agents_fail or chance.random() < 0.2 else "succeeded")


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
        table |= {"task_backlog": "skip"} if "task_backlog" in plan else {}
        table |= {"task_key": "id"} if "task_key" in plan else {}
    return tables
