"""The steps of a plan, and the calm after them."""

import io
import json
from argparse import ArgumentParser
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import cache
from random import Random

from curupira_sdk._base.faults import LedgerBusy
from curupira_sdk._cli import tasks
from curupira_sdk._display.text import UsageError

from . import progress
from .extension import Extension, Source
from .history import Violation, tick
from .hosts import SteppedHost
from .machine import Process
from .records import Records
from .safety import DAY, Safety

_WAITS = (20, 45, 70, 310, 660, 660, 1100, 3700, 7300, DAY + 60, 9 * DAY, 100 * DAY)


class World:
    def __init__(self, plan, machine):
        self.plan, self.machine = plan, machine
        self.source = Source(plan)
        self.extension = Extension(plan, machine, self.source)
        self.safety = Safety(plan, machine)
        self.tables = _tables(plan)
        self.hosts = [SteppedHost(self, *one) for one in zip("ABC", plan.hosts, strict=False)]
        self.agents_fail = "expired login" in plan
        self.calm_since = 0
        self.sent = set()  # the pairs of every `onStarted`
        self._records = Records(always_scoped="scope" in plan)
        self._current = {}  # the record of each of `tables`, once it has been polled
        self._edited = False
        self._orphans = []  # (host, run), of agents that outlive their host
        self._scopes = {}  # the record of each id
        self._rows = {}  # what `tasks list` would show: (scope, key) -> (job, record)

    def live(self):
        for step in self.plan.steps:
            host, chance = self.hosts[step.host % len(self.hosts)], Random(step.seed)
            if step.action == "work":
                if self._orphans and chance.random() < 0.2:
                    self._end_orphan(chance)
                host.work(chance, step.faults)
            else:
                getattr(self, "_" + step.action.replace(" ", "_").replace("-", "_"))(host, chance)
            self._pass(1)
        self._calm()

    def _pass(self, seconds):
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
            record, is_new = self._records.place(
                automation.table, arguments, extension.version.scoped
            )
            records[automation.name] = record
            new += [record] * is_new
            if host.tables is self.tables:
                self._current[arguments[0], arguments[1]] = record
        has_run = self._has_run_keys()
        shaky = process.fault or self.machine.now < self.machine.away_until
        automations = host.model.automations
        extension.read_to_the_end = []
        yield records
        for automation in automations:
            table, record = automation.table, records[automation.name]
            if shaky:
                self._records.cut_short(table)
            elif (table["project"], table.get("label", "x")) in extension.read_to_the_end:
                record.backlog_read = record.backlog_read or tick()
        for record in new:
            record.silent = has_run and not shaky and "task_scope" not in process.said.getvalue()

    def _has_run_keys(self):
        return any(job.runs and not job.dropped for job in self.source.jobs.values())

    def record_of(self, job):
        return self._current.get((job.project, job.label))

    def offered(self, offer, record):
        job, table = self.source.jobs[offer.values["name"]], offer.automation.table
        ours = (job.project, job.label) == (table["project"], table.get("label", "x"))
        if not (ours or job.dropped):  # else the ledger may not know whose it is
            raise Violation("automation", f"{job} was offered to {offer.automation.name}")
        task = json.loads(offer.values["_task"])
        # A task that an edited table has inherited stays in the record in which it began.
        record = self._scopes.setdefault(task["scope"], record)
        self._rows[task["scope"], task["key"]] = job, record
        return record

    def _calm(self):
        """The first host is healthy and is not restarted. The others may stay broken for ever."""
        machine, chance, healthy = self.machine, Random(self.plan.seed), self.hosts[0]
        machine.say("THE FAULTS STOP")
        self.agents_fail = healthy.broken = False
        while self._orphans:
            self._end_orphan(chance)
        others = [host for host in self.hosts[1:] if host.model and chance.random() < 0.7]
        for host in self.hosts:
            if host.tables is not self.tables or host not in (healthy, *others):
                self._kill(host)
            host.skew = 0
        for job in self.source.jobs.values():
            job.crashes_hook = False
        self._pass(DAY + 3600)
        self.calm_since = counted = machine.now
        rounds, keys, extended = 0, len(self.source.jobs), False
        healthy.ignores_a_claimed_task = False
        pace = DAY + 60 if self.plan.daily_limit else self.plan.pace
        while owed := progress.due(self):
            if (
                rounds == progress.most_rounds(keys)
                and healthy.ignores_a_claimed_task
                and not extended
            ):
                rounds, extended = 0, True  # for all the SDK can tell, that agent is at work
                self._pass(DAY)
            if rounds == progress.most_rounds(keys):
                job, why = next(iter(owed.items()))
                raise Violation("progress", f"after {rounds} rounds, {job} is still due: {why}")
            for host in others:
                host.cycle(0)
            healthy.cycle(pace)
            if machine.now >= counted + progress.ROUND_SECONDS:
                rounds, counted = rounds + 1, machine.now
        machine.say("NOTHING IS DUE")
        for seconds in (0, 2 * DAY):  # so any repeat that has been planned comes to light
            self._pass(seconds)
            healthy.cycle(1)
            self._kill(healthy)

    def _kill(self, host):
        if host.model:
            self.machine.say(f"{host.name} is killed, with its agents")
        for run in host.stop():
            run.working = False

    def _end_orphan(self, chance):
        host, run = self._orphans.pop(0)
        host.end(run, "failed" if self.agents_fail or chance.random() < 0.2 else "succeeded")

    def _kill_host(self, host, chance):
        if chance.random() < 0.5:
            return self._kill(host)
        self.machine.say(f"{host.name} is killed, and its agents work on")
        self._orphans += [(host, run) for run in host.stop()]

    def _ctrl_c(self, host, chance):
        self.machine.say(f"{host.name} gets Ctrl-C")
        for run in list(host.runs):
            if run.working:
                host.end(run, "interrupted")
            host.finish(run)
        host.stop()

    def _break_host(self, host, chance):
        host.broken = not host.broken
        self.machine.say(f"{host.name} {'cannot' if host.broken else 'can'} clone")

    def _wait(self, host, chance):
        self._pass(chance.choice(_WAITS))

    def _wrong_clock(self, host, chance):
        self._pass(0)
        host.skew = 0 if host.skew else chance.choice([-1, 1]) * chance.choice([900, 400 * DAY])
        self.machine.say(f"{host.name}'s clock is now off by {host.skew} s")

    def _new_item(self, host, chance):
        self.machine.say(f"{self.source.add()} comes into the source")

    def _close_item(self, host, chance):
        job = chance.choice(list(self.source.jobs.values()))
        self.machine.say(f"{job} leaves the source")
        job.open = False

    def _touch_item(self, host, chance):
        job = chance.choice(list(self.source.jobs.values()))
        self.machine.say(f"{job} changes in the source")
        job.changed = tick()

    def _crashing_item(self, host, chance):
        job = chance.choice(list(self.source.jobs.values()))
        self.machine.say(f"from now on, on_finished of {job} kills its process")
        job.crashes_hook = True

    def _edit(self, host, chance):
        """It takes effect at each host's next start."""
        name, page = chance.choice(list(self.tables)), chance.choice([None, 20, 50, 100])
        table = {key: value for key, value in self.tables[name].items() if key != "page"}
        # With a new prompt too, only its being new shows that a table has replaced another.
        if len(self.tables) == len(self.hosts) == 1 and not self._edited and chance.random() < 0.4:
            page, table["prompt"] = 7, "Do it better"
        elif table["prompt"] == "Do it better":
            return
        self._edited = True
        self.tables = self.tables | {name: table | ({"page": page} if page else {})}
        self._current = {}
        self.machine.say(f"the settings of {name} now have page = {page}")
        if chance.random() < 0.7:
            self._kill(host)

    def _upgrade(self, host, chance):
        old = self.extension.version
        changes = [{"wider": True}, {"page": 70 - old.page}, {"on_started": not old.on_started}]
        changes += [{"on_finished": not old.on_finished}]
        changes += [{"scoped": True}] * ("task_key" not in self.plan)
        change = chance.choice(changes)
        self.machine.say(f"the extension is upgraded: {change}")
        self.extension.install(replace(old, **change))
        for job in self.source.jobs.values():
            job.unreported &= self.extension.version.on_finished

    def _dry_run(self, host, chance):
        if self.machine.now >= self.machine.away_until:  # a dry run hides no error
            host.dry_run()

    def _tasks_retry(self, host, chance):
        if found := self._on_a_task("retry", chance):
            job, record = found
            job.asked, job.skipped = tick(), 0
            ended = max((run.ended_at for run in job.runs if run.record is record), default=0)
            kept = self.machine.now < ended + 6 * DAY and not self.safety.clock_wrong_until
            job.wanted |= record is self.record_of(job) and kept and not job.dropped

    def _tasks_forget(self, host, chance):
        if found := self._on_a_task("forget", chance):
            job = found[0]
            job.asked = job.dropped = tick()
            job.wanted, job.skipped = False, 0

    def _tasks_skip(self, host, chance):
        if found := self._on_a_task("skip", chance):
            job, job.skipped_in = found
            job.skipped = job.dropped = tick()
            job.wanted = False

    def _tasks_resume(self, host, chance):
        self._command("resume", "--all")

    def _tasks_reset_cursor(self, host, chance):
        self._command("reset-cursor", "--all")

    def _on_a_task(self, action, chance):
        if not self._rows:
            return None
        (scope, key), (job, record) = chance.choice(list(self._rows.items()))
        if not self._command(action, "--scope", scope, "--", key, about=f"{job}, in {record}"):
            return None
        job.unreported = False
        return job, record

    def _command(self, *words, about=""):
        try:
            with self.machine.running(Process({})), redirect_stdout(io.StringIO()):
                tasks.run(_parser().parse_args(words))
        except (UsageError, LedgerBusy):
            return False
        self.machine.say(f"tasks {words[0]} {about}")
        self.safety.last_command = tick()
        return True

    def _lose_ledger(self, host, chance):
        self.machine.say("the ledger is lost")
        self.machine.new_ledger()
        self.safety.ledger_lost = tick()
        self._records = Records("scope" in self.plan)
        self._current, self._scopes, self._rows = {}, {}, {}
        for job in self.source.jobs.values():
            job.dropped, job.skipped, job.wanted, job.unreported = tick(), 0, False, False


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


@cache
def _parser():
    tasks.configure(parser := ArgumentParser())
    return parser
