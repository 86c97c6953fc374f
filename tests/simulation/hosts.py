"""One host, a step at a time. Its rules are those of the host model; this only picks what next."""

import os

from curupira_sdk._agents import notes
from curupira_sdk._base import rules
from curupira_sdk._tools.host.automations import Automation
from curupira_sdk._tools.host.faults import HostError
from curupira_sdk._tools.host.host import Host

from .history import Run, Violation, tick
from .machine import Process
from .wires import Wire

_IN_ANY_PROCESS = ("kill", "outage", "blip", "lost reply", "race")
_FAULTS = {
    "poll": (*_IN_ANY_PROCESS, "rate limit", "hook error"),
    "start": (*_IN_ANY_PROCESS, "veto", "hook error", "failed checkout"),
    "end": ("failed agent",),
    "finish": (*_IN_ANY_PROCESS, "hook error"),
}


class SteppedHost:
    def __init__(self, world, name, plan):
        self.name, self._plan, self._world = name, plan, world
        self._machine, self._extension = world.machine, world.extension
        self._node = "A" if "one machine" in world.plan else name
        self._home = os.path.join(world.machine.folder, self._node)
        self.model = None  # while it is not running
        self.tables = None  # as they were when it started
        self._checked = ()
        self.broken = False  # it cannot clone
        self.skew = 0
        self._empty_round = 0, 0
        self._run = ""  # the launcher's folder
        self.ignores_a_claimed_task = False
        self.admitted = []  # (offer, record, when)
        self.runs = []  # that hold a worker

    def work(self, chance, faults=()):
        """Do one of the things that a host might do next."""
        if self._idle() and not (faults or self.runs or self.admitted):
            return
        self.launch()
        choices = [("poll", None)] * (self._room() > 0)
        choices += [("start", task) for task in self.admitted] * 2
        choices += [("end", run) for run in self.runs if run.working]
        choices += [("finish", run) for run in self.runs if not run.working] * 3
        action, subject = chance.choice(choices)
        fault = next((name for name in faults if name in _FAULTS[action]), None)
        if action == "end":
            self.end(subject, "failed" if fault or self._world.agents_fail else "succeeded")
        elif action == "poll":
            self.poll(chance, fault)
        else:
            getattr(self, action)(subject, chance, fault)

    def cycle(self, seconds):
        """One round with no fault, and all that follows from it."""
        self.launch()
        if self._room():
            self.poll()
        while self.admitted:
            self.start(self.admitted[0])
        self._machine.sleep(seconds)
        for run in list(self.runs):
            if run.working:
                self.end(run, "succeeded")
            self.finish(run)

    def _idle(self):
        """Whether nothing has happened since its last round, which gave it no task."""
        moment, lines = self._empty_round
        return lines == len(self._machine.trace) and self._machine.now < moment + 15

    def _room(self):
        return self._plan.workers - len(self.admitted) - len(self.runs)

    def _process(self, chance=None, fault=None, role="other"):
        self._extension.trouble, self._extension.chance = fault, chance
        variables = {"XDG_STATE_HOME": self._home, rules.RUN_VARIABLE: self._run}
        variables[rules.NOTES_VARIABLE] = os.path.join(self._home, "notes")
        process = Process(variables, self._node, self.skew, role=role)
        if fault in _IN_ANY_PROCESS:
            process.fault = fault
            process.strikes_at = chance.randrange(
                chance.choice([20, 40, 80] if role == "poll" else [15, 30])
            )
            process.race = lambda: self._world.race(self, chance)
        return self._machine.running(process)

    def launch(self):
        if self.model:
            return
        self.tables = self._world.tables
        self._machine.say(f"{self.name} starts")
        if "launcher" in self._world.plan:
            self._run = os.path.join(self._home, f"run-{tick()}")
            self._machine.live_runs.add(self._run)
        self.model = self._validated()
        self.model.seen.clear()

    def _validated(self):
        """Start-up has no effects, so it is done again only after an edit or an upgrade."""
        if self._checked[:2] != (self._world.tables, self._extension.app):
            self._checked = self._world.tables, self._extension.app, self._check()
        return self._checked[2]

    def _check(self):
        model = Host(lambda: Wire(self._machine, self._extension.app), batch_size=self._plan.batch)
        tables = self._world.tables.items()
        with self._process():
            model.check(lambda _: [Automation(name, "items", table) for name, table in tables])
        return model

    def stop(self):
        """Returns the agents that were working."""
        self._machine.live_runs.discard(self._run)
        working = [run for run in self.runs if run.working]
        self.model, self.admitted, self.runs = None, [], []
        return working

    def dry_run(self):
        self._machine.say(f"{self.name} does a dry run")
        model = self._validated()
        with self._process(role="preview"):
            list(model.poll_round(preview=True))

    def poll(self, chance=None, fault=None):
        world, machine, offers = self._world, self._machine, []
        machine.say(f"{self.name} polls")
        polled = machine.now
        with self._process(chance, fault, "poll") as process, world.round(self, process) as records:
            try:
                offers += self.model.poll_round(preview=False)
            except HostError as error:
                if not process.dead:
                    raise Violation("host stops", error) from None
                machine.say(f"{self.name} exits, and takes its agents with it")
                for run in self.stop():
                    run.working = False
                return
        new = self.model.admit(iter(offers), self._room())
        for offer in offers:
            record = world.offered(offer, records[offer.automation.name])
            taken = any(offer is one for one in new)
            fate = "admitted" if taken else "ignored" if offer.id in self.model.seen else "surplus"
            machine.say(f"    {fate}: {_describe(offer)}")
            working = any(run.offer.id == offer.id for run in self.runs)
            self.ignores_a_claimed_task |= (
                fate == "ignored" and offer.id in world.sent and not working
            )
            self.admitted += [(offer, record, polled)] * taken
            if record is not records[offer.automation.name]:
                self._extension.inherited.add(offer.id)
        if not new:
            self._empty_round = machine.now, len(machine.trace)
        if not (self._plan.watch or self.admitted or self.runs):
            self.stop()

    def start(self, task, chance=None, fault=None):
        self.admitted.remove(task)
        (offer, record, polled), machine = task, self._machine
        if self.broken or fault == "failed checkout":
            return machine.say(f"{self.name} fails to check out {_describe(offer)}")
        job = self._world.source.jobs[offer.values["name"]]
        run = Run(job, offer, record, polled, machine.now)
        run.watched = self._run
        self._world.sent.add(offer.id)
        self._extension.starting = offer.id
        machine.say(f"{self.name} sends onStarted for {_describe(offer)}")
        with self._world.safety.starting(run) as agent_starts:
            with self._process(chance, fault):
                refusal = self.model.start_task(offer)
            if refusal:
                return machine.say(f"    no agent: {refusal.detail}")
            machine.say(f"    AN AGENT STARTS on {job}, in {record}")
            agent_starts()
        self.runs.append(run)

    def end(self, run, outcome):
        machine = self._machine
        machine.say(f"{self.name}'s agent on {run.job} ends: {outcome}")
        run.working, run.outcome, run.ended_at = False, outcome, machine.now
        run.ended = tick()
        if run.watched:
            code = {"succeeded": 0, "failed": 1, "interrupted": -2}[outcome]
            note = notes.Note(outcome, code, run.since + self.skew, machine.now + self.skew)
            with self._process():
                assert notes.leave(run.offer.id.rpartition(":")[2], note, run=run.watched)

    def finish(self, run, chance=None, fault=None):
        self.runs.remove(run)
        self._machine.say(f"{self.name} sends onFinished for {run.job}")
        if self._extension.version.on_finished and run.job.heard < run.ended:
            run.job.unreported |= run.ends_its_attempt()
        with self._process(chance, fault) as process:
            self.model.finish_task(run.offer)
        run.told, run.recorded = tick(), not process.harmed
        self._world.safety.finished(run)


def _describe(offer):
    return f"{offer.values['name']} (pairs {offer.id[-4:]})"
