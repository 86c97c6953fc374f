"""One host, a step at a time. Its rules are those of the host model; this only picks what next."""

import os

from curupira_sdk._base import rules
from curupira_sdk._host.automations import Automation
from curupira_sdk._host.faults import HostError
from curupira_sdk._host.host import Host

from . import answers
from .history import Run, Task, Violation, tick
from .launcher import Launcher
from .machine import Process
from .sdks import PRESENT
from .wires import Wire

_IN_ANY_PROCESS = ("kill", "outage", "blip", "lost reply", "race")
_IN_ANY_HOOK = (*_IN_ANY_PROCESS, "hook error", "hook skips", "hang")
_ENDINGS = {
    "failed agent": ["fails"],
    "refused agent": ["is refused", "is refused midway"],
    "idle agent": ["changes nothing"],
    "poor work": ["does poor work"],
}
_FAULTS = {
    "poll": (*_IN_ANY_PROCESS, "rate limit", "hook error", "hang"),
    "start": (*_IN_ANY_HOOK, "veto", "failed checkout"),
    "end": _ENDINGS,
    "finish": _IN_ANY_HOOK,
}
_VALIDATED = {}


class SteppedHost:
    def __init__(self, world, name, plan, sdk):
        self.name, self.plan, self.sdk, self._world = name, plan, sdk, world
        self._machine, self._extension = world.machine, world.extension
        self.node = "A" if "one machine" in world.plan else name
        self._home = os.path.join(world.machine.folder, self.node)
        self.settings = os.path.join(self._home, f"settings-{name}.toml")
        self.last_poll = 0
        self.reports_cost = "silent agents" not in world.plan
        self.model = self.launcher = None  # while it is not running
        self.tables = None  # as they were when it started
        self.broken = False  # it cannot clone
        self.skew = 0
        self._empty_round = 0, 0
        self.ignores_a_claimed_task = False
        self.offered_since = None  # the first offer since it last started an agent
        self.has_gone = False  # it was watching under the launcher
        self.admitted = []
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
            self.end(subject, chance.choice(_ENDINGS.get(fault, self._world.endings)))
        elif action == "poll":
            self.poll(chance, fault)
        else:
            getattr(self, action)(subject, chance, fault)

    def fill(self):
        """One round with no fault, and an agent on each task that it gives."""
        self.launch()
        if self._room():
            self.poll()
        while self.admitted:
            self.start(self.admitted[0])

    def cycle(self, seconds, ending="succeeds"):
        """One round with no fault, and all that follows from it."""
        self.fill()
        self._world.wait(seconds)
        for run in list(self.runs):
            if run.working:
                self.end(run, ending)
            if self.model:
                self.finish(run)

    def _idle(self):
        """Whether nothing has happened since its last round, which gave it no task."""
        moment, lines = self._empty_round
        return lines == len(self._machine.trace) and self._machine.now < moment + 15

    def _room(self):
        return self.plan.workers - len(self.admitted) - len(self.runs)

    def variables(self, *, launched=True):
        run = self.launcher.folder if self.launcher and launched else ""
        notes = os.path.join(self._home, "notes")
        return {"XDG_STATE_HOME": self._home, rules.RUN_VARIABLE: run, rules.NOTES_VARIABLE: notes}

    def _process(self, chance=None, fault=None, role="other"):
        self._extension.trouble, self._extension.chance = fault, chance
        process = Process(self.variables(), self.node, self.skew, self.sdk, role=role)
        if fault in _IN_ANY_PROCESS:
            process.fault = fault
            process.strikes_at = chance.randrange(
                chance.choice([25, 50, 100] if role == "poll" else [20, 50])
            )
            process.race = lambda: self._world.race(self, chance)
        return self._machine.running(process)

    def launch(self):
        if self.model:
            return
        self.tables = self._world.tables
        self._machine.say(f"{self.name} starts, with {self.sdk.name}")
        if "launcher" in self._world.plan and self.sdk.runs:
            reads = self.sdk is PRESENT
            self.launcher = Launcher(self._machine, self._home, self.settings, reads=reads)
            if self.plan.watch:
                with self._process():
                    self.launcher.mark_as_watching()
        self.model = self._new_model()

    def _new_model(self):
        model = Host(lambda: Wire(self._machine, self._extension), batch_size=self.plan.batch)
        model.automations = [self._validated(model, *one) for one in self._world.tables.items()]
        return model

    def _validated(self, model, name, table):
        """Start-up has no effects, so all seeds share what it has found."""
        key = self.sdk, self._extension.signature, name, *table.items()
        if key not in _VALIDATED:
            with self._process():
                (_VALIDATED[key],) = model.check(lambda _: [Automation(name, "items", table)])
        return _VALIDATED[key]

    def stop(self):
        """Returns the agents that were working."""
        if self.launcher:
            self.launcher.stop()
            self.has_gone |= self.plan.watch and self.launcher.reads
        working = [run for run in self.runs if run.working]
        self.model, self.launcher, self.admitted, self.runs = None, None, [], []
        return working

    def die(self):
        for run in self.stop():
            run.working = False
            if run.launcher:
                run.launcher.let_go(run)

    def dry_run(self):
        self._machine.say(f"{self.name} does a dry run")
        model = self._new_model()
        self._extension.feeds = {}
        with self._process(role="preview"):
            list(model.poll_round(preview=True))

    def poll(self, chance=None, fault=None):
        world, machine, offers = self._world, self._machine, []
        machine.say(f"{self.name} polls")
        polled = self.last_poll = machine.now
        with world.round(self, fault) as round, self._process(chance, fault, "poll") as process:
            round.process = process
            try:
                offers += self.model.poll_round(preview=False)
            except HostError as error:
                if not process.dead:
                    raise Violation("host stops", error) from None
                machine.say(f"{self.name} exits, and takes its agents with it")
                return self.die()
        if round.is_whole and not offers and self.sdk is PRESENT:
            self.offered_since = None
        new = self.model.admit(iter(offers), self._room())
        for offer in offers:
            record = world.offered(offer, round)
            taken = any(offer is one for one in new)
            fate = "admitted" if taken else "ignored" if offer.id in self.model.seen else "surplus"
            machine.say(f"    {fate}: {_describe(offer)}")
            working = any(run.offer.id == offer.id for run in self.runs)
            self.ignores_a_claimed_task |= (
                fate == "ignored" and offer.id in world.sent and not working
            )
            if inherited := record is not round.records[offer.automation.name]:
                self._extension.inherited.add(offer.id)
            self.admitted += [Task(offer, record, polled, inherited)] * taken
            self.offered_since = self.offered_since or polled
        answers.check(world, self, round, offers)
        if not new:
            self._empty_round = machine.now, len(machine.trace)
        if not (self.plan.watch or self.admitted or self.runs):
            self.stop()

    def start(self, task, chance=None, fault=None):
        self.admitted.remove(task)
        world, offer, machine = self._world, task.offer, self._machine
        if self.broken or fault == "failed checkout":
            return machine.say(f"{self.name} fails to check out {_describe(offer)}")
        if (
            "slow checkout" in world.plan
            and chance
            and not machine.is_busy
            and chance.random() < 0.3
        ):
            machine.say(f"{self.name} is slow to check out {_describe(offer)}")
            world.go_on_without(self, chance)
        job = world.source.jobs[offer.values["name"]]
        mixed = task.polled <= world.safety.mixed_until
        forgetful = mixed and "sdk 0.2.0" in world.plan
        run = Run(job, task, self, self.launcher, machine.now, mixed, forgetful)
        world.sent.add(offer.id)
        self._extension.starting, self._extension.skips = run, False
        machine.say(f"{self.name} sends onStarted for {_describe(offer)}")
        with world.safety.starting(run) as agent_starts:
            with self._process(chance, fault) as process:
                refusal = self.model.start_task(offer)
            if refusal:
                job.lost_claims += process.harmed or fault == "lost reply"
                sure = not (process.harmed or mixed) and all(one.recorded for one in job.runs)
                if self._extension.skips and sure:
                    job.skipped, job.skipped_in = tick(), run.record
                return machine.say(f"    no agent: {refusal.detail}")
            machine.say(f"    AN AGENT STARTS on {job}, attempt {run.attempt}, in {run.record}")
            agent_starts()
        self.runs.append(run)
        self.offered_since = None
        if run.launcher:
            run.launcher.begin(run, self.skew)

    def end(self, run, ending):
        if run.job.kills_host and run in self.runs and not run.stopped:
            self._machine.say(f"the agent on {run.job} takes {self.name} down")
            return self.die()
        run.working, run.ending = False, "is stopped" if run.stopped else ending
        run.ended, run.ended_at = tick(), self._machine.now
        self._machine.say(f"{self.name}'s agent on {run.job} {run.ending}")
        if run.launcher:
            run.launcher.end(run, self.skew)

    def finish(self, run, chance=None, fault=None):
        self.runs.remove(run)
        machine, safety = self._machine, self._world.safety
        machine.say(f"{self.name} sends onFinished for {run.job}")
        if self._extension.version.on_finished and run.job.heard < run.ended:
            run.job.unreported |= run.ends_its_attempt()
        with self._process(chance, fault) as process:
            self.model.finish_task(run.offer)
        run.told, run.told_at, run.recorded = tick(), machine.now, not process.harmed
        run.in_time = run.recorded and safety.within_lease(run)
        run.job.hook_errors += process.harmed
        if run.launcher:
            run.launcher.remove_worktree(run)
        safety.breakers.finished(run)


def _describe(offer):
    return f"{offer.values['name']} (pairs {offer.id[-4:]})"
