"""One host, a step at a time. Its rules are those of the host model; this only picks what next."""

import os
from contextlib import suppress

from curupira_sdk._base import rules
from curupira_sdk._base.identity import as_values
from curupira_sdk._host.faults import HostError
from curupira_sdk._host.host import Host
from tests.support.tools import request

from . import answers, leases, settings, verdicts
from .bare import Bare
from .history import WITH_NO_ROW, Run, Task, Violation, tick
from .launcher import Launcher
from .machine import Process
from .system import HostProcess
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
    "clean_up": _IN_ANY_HOOK,  # in its waiter
}


class SteppedHost:
    def __init__(self, world, name, plan):
        self.name, self.plan, self._world = name, plan, world
        self._machine, self._extension = world.machine, world.extension
        self.node = "A" if "one machine" in world.plan else name
        home = os.path.join(world.machine.folder, self.node)
        self.state = os.path.join(home, "curupira-sdk")
        os.makedirs(self.state, exist_ok=True)
        self.settings = os.path.join(home, f"settings-{name}.toml")
        self.is_found = "unseen host" not in world.plan
        is_the_bare_one = "one bare host" in world.plan and name == "B"
        self.is_launched = "launcher" in world.plan and not is_the_bare_one
        self.is_bare = self.is_found and not self.is_launched
        self._bare = Bare(home, name) if self.is_bare else None
        self._written = None  # the tables in its file
        self._polled_with = None  # those of its last whole round
        self.last_records = {}  # by automation, as of that round
        self.had_to_ask = set()  # the automations for which it may begin no scope unasked
        self.last_poll = 0
        self.reports_cost = "silent agents" not in world.plan
        self.model = self.launcher = self.process = None  # while it is not running
        self.tables = None  # as they were when it started
        self.broken = False  # it cannot clone
        self.skew = 0
        self._empty_round = 0, 0
        self.ignores_a_claimed_task = False
        self.offered_since = None  # the first offer since it last started an agent
        self.has_gone = False  # it was watching, and the SDK knew it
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
        ended = [run for run in self.runs if not run.working]
        choices += [
            ("clean_up" if run.bare and run.sent_at else "finish", run) for run in ended
        ] * 3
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
        self.take_offers()
        while self.admitted:
            self.start(self.admitted[0])

    def take_offers(self):
        self.launch()
        if self._room():
            self.poll()

    def cycle(self, seconds, ending="succeeds"):
        """One round with no fault, and all that follows from it."""
        self.fill()
        self._world.wait(seconds)
        for run in list(self.runs):
            if run.working:
                self.end(run, ending)
            self.see_out(run)

    def see_out(self, run):
        """All that follows an agent's end."""
        if run in self.runs and not run.sent_at:
            self.finish(run)
        if run in self.runs:
            self.clean_up(run)

    def _idle(self):
        """Whether nothing has happened since its last round, which gave it no task."""
        moment, lines = self._empty_round
        return lines == len(self._machine.trace) and self._machine.now < moment + 15

    def _room(self):
        return self.plan.workers - len(self.admitted) - len(self.runs)

    def variables(self, *, launched=True):
        run = self.launcher.folder if self.launcher and launched else ""
        return self._machine.variables(self.state) | {rules.RUN_VARIABLE: run}

    def _process(self, chance=None, fault=None, role="other", *, is_below=True):
        self._extension.trouble, self._extension.chance = fault, chance
        parent = self.process.pid if is_below and self.is_found else 0
        process = Process(self.variables(), self.node, self.skew, parent, role=role)
        if fault in _IN_ANY_PROCESS:
            process.fault = fault
            process.strikes_at = chance.randrange(
                chance.choice([25, 50, 100] if role == "poll" else [20, 50])
            )
            process.race = lambda: self._world.race(self, chance)
        return self._machine.running(process)

    def launch(self):
        """An operator answers each refusal, and starts it again."""
        world = self._world
        for _ in range(2 * len(world.tables) + 1):
            if self.model:
                return
            self.tables = world.tables
            self._machine.say(f"{self.name} starts")
            if self.is_launched:
                self.launcher = Launcher(self._machine, self.state, self.settings)
                if self.plan.watch:
                    with self._process(is_below=False):
                        self.launcher.mark_as_watching()
            self.model, refused = self._start_up("run", *["--watch"] * self.plan.watch)
            if not refused:
                self.had_to_ask = self._with_keys_that_have_run()
                return settings.check_accepted(self)
            self.stop()
            settings.answer(world, self, refused.name, refused.refusal)
        raise Violation("refusal", f"{self.name} is still refused after each answer")

    def _start_up(self, *arguments):
        machine, tables = self._machine, self._world.tables
        self.process = HostProcess(
            self.node, [*arguments, "--config", self.settings], self._children
        )
        machine.hosts[self.process.pid] = self.process
        model = Host(lambda: Wire(machine, self._extension), batch_size=self.plan.batch)
        with self._process(is_below=False):
            found = [settings.prepared(model, self._extension, *one) for one in tables.items()]
        model.automations = found
        if not self.is_found:
            return model, None
        if self._written is not tables:
            settings.write(self, tables)
            self._written = tables
        elif arguments == ("run",) and self._polled_with is tables:
            return model, None  # for speed: nothing is new, and a round finds its host by itself
        with self._process(role="preview"):
            return model, settings.refusal(model)

    def _children(self):
        """Git, and agents. A launcher's agent that has ended stands in for its worktree."""
        return len(self.admitted) + sum(bool(run.working or run.launcher) for run in self.runs)

    def _with_keys_that_have_run(self):
        safety, records = self._world.safety, self.last_records
        has_run = {run.record for run in safety.runs if not run.job.dropped}
        alone = len(set(records.values())) == len(records)
        return {name for name in records if records[name] in has_run and self.is_found and alone}

    def stop(self):
        """Returns the agents that were working."""
        if self.launcher:
            self.launcher.stop()
        if self.process:
            del self._machine.hosts[self.process.pid]
            self.has_gone |= self.plan.watch and self.is_found
        working = [run for run in self.runs if run.working]
        self.model = self.launcher = self.process = None
        self.admitted, self.runs = [], []
        return working

    def die(self):
        for run in self.stop():
            run.working = False
            if run.launcher:
                run.launcher.let_go(run)

    def dry_run(self):
        self._machine.say(f"{self.name} does a dry run")
        running = self.process, self.launcher
        self.launcher = Launcher(self._machine, self.state, "") if self.is_launched else None
        model, refused = self._start_up("run", "--dry-run")
        if refused:
            raise Violation("dry run", f"it was refused: {refused.refusal}")
        self._extension.feeds = {}
        with self._process(role="preview"):
            list(model.poll_round(preview=True))
        del self._machine.hosts[self.process.pid]
        if self.launcher:
            self.launcher.stop()
        self.process, self.launcher = running

    def poll(self, chance=None, fault=None):
        world, machine, offers = self._world, self._machine, []
        machine.say(f"{self.name} polls")
        polled = self.last_poll = machine.now
        verdicts.note_slow_hosts(world)
        with world.round(self, fault) as round, self._process(chance, fault, "poll") as process:
            try:
                offers += self.model.poll_round(preview=False)
                error = None
            except HostError as raised:
                error = raised
            question = settings.asked_in(process)
            round.is_whole &= not question
        verdicts.collect(world, self.node, process)
        self._check_error(error, process, self._extension.has_slipped or question)
        if error or question:
            self._extension.source_errors += bool(question)
            machine.say(f"{self.name} {'exits' if error else 'is stopped'}, with its agents")
            self.die()
            return question and settings.answer(world, self, *question)
        if round.is_whole and not offers:
            self.offered_since = None
        new = self.model.admit(iter(offers), self._room())
        for offer in offers:
            record = world.offered(self, offer, round)
            taken = any(offer is one for one in new)
            fate = "admitted" if taken else "ignored" if offer.id in self.model.seen else "surplus"
            machine.say(f"    {fate}: {_describe(offer)}")
            working = any(run.offer.id == offer.id for run in self.runs)
            self.ignores_a_claimed_task |= (
                fate == "ignored" and offer.id in world.sent and not working
            )
            self.admitted += [Task(offer, record, polled)] * taken
            self.offered_since = self.offered_since or polled
        if round.is_whole:
            self._polled_with = self.tables
            verdicts.check_none_is_late(world, self, round)
            leases.after_a_whole_round(world, self, round, polled)
        answers.check(world, self, round, offers)
        if not new:
            self._empty_round = machine.now, len(machine.trace)
        if not (self.plan.watch or self.admitted or self.runs):
            self.stop()

    def _check_error(self, error, process, has_a_cause):
        """An error in a poll stops a host that is found only in a finite run with no task."""
        is_idle = not (self.plan.watch or self.admitted or self.runs)
        if error and not process.dead and not (has_a_cause and (is_idle or not self.is_found)):
            raise Violation("host stops", error)
        if has_a_cause and not error and is_idle and self.plan.workers == 1:
            raise Violation("host goes on", f"the run of {self.name} hides an error of its source")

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
        lease_until = machine.now + world.plan.lease
        run = Run(
            job, task, self, self.process, self.launcher, self._bare, machine.now, lease_until
        )
        world.sent.add(offer.id)
        kept_from = leases.kept_from(world, self, job, task.record)
        job.last_sent, self._extension.skips = run, False
        if run.bare:
            run.bare.check_out(run)
        machine.say(f"{self.name} sends onStarted for {_describe(offer)}")
        with world.safety.starting(run) as agent_starts:
            with self._process(chance, fault) as process:
                refusal = self.model.start_task(offer)
            if refusal:
                job.lost_claims += process.harmed or fault == "lost reply"
                sure = not process.harmed and all(one.recorded for one in job.runs)
                if self._extension.skips and sure:
                    job.skipped, job.skipped_in = tick(), run.record
                return machine.say(f"    no agent: {refusal.detail}")
            machine.say(f"    AN AGENT STARTS on {job}, attempt {run.attempt}, in {run.record}")
            if any(one.working or one in world.awaiting for one in kept_from):
                raise Violation("second agent", f"{job} began beside an agent that is at work")
            agent_starts()
        verdicts.overwrite(world, run)
        self.runs.append(run)
        self.offered_since = None
        if run.launcher:
            run.launcher.begin(run, self.skew)
        if run.bare:
            run.bare.begin(run)

    def end(self, run, ending):
        if run.job.kills_host and run in self.runs and not run.stopped:
            self._machine.say(f"the agent on {run.job} takes {self.name} down")
            return self.die()
        if ending in WITH_NO_ROW and (run.is_resumed or not run.bare):
            ending = "fails"
        elif ending in WITH_NO_ROW:
            run.bare.remove_row(run)
        run.working, run.ending = False, "is stopped" if run.stopped else ending
        run.ended, run.ended_at = tick(), self._machine.now
        self._machine.say(f"{self.name}'s agent on {run.job} {run.ending}")
        if run.launcher:
            run.launcher.end(run, self.skew)

    def finish(self, run, chance=None, fault=None):
        world, machine = self._world, self._machine
        machine.say(f"{self.name} sends onFinished for {run.job}")
        run.sent_at = machine.now
        if self._extension.version.on_finished and run.job.heard < run.ended:
            run.job.unreported |= run.ends_its_attempt()
        if not run.bare:
            self.runs.remove(run)
        with self._process(chance, fault) as process:
            self.model.finish_task(run.offer)
        run.is_whole = not process.harmed
        verdicts.overwrite(world, run)
        if run.bare and run.ending not in WITH_NO_ROW:
            world.awaiting.append(run)
        else:
            world.safety.told(run, recorded=run.is_whole)
        if run.launcher:
            run.launcher.remove_worktree(run)

    def clean_up(self, run, chance=None, fault=None):
        """The bare host removes the worktree and the branch, and after a success the row."""
        self._machine.say(f"{self.name} cleans up after {run.job}")
        run.bare.remove_worktree(run)
        for _ in range(self.plan.workers - 1 if chance and chance.random() < 0.3 else 0):
            if run in self.runs and self._room():  # another worker causes a round just then
                self.poll()
        if run not in self.runs:
            return
        self.runs.remove(run)
        if run.outcome == "succeeded":
            run.bare.remove_row(run)
            run.has_lost_its_row = True
        if run.has_a_waiter and chance and chance.random() < 0.4:
            self._leave_to_its_waiter(run, chance, fault)

    def _leave_to_its_waiter(self, run, chance, fault):
        """As the last task of `run --size`, or when no round comes for some seconds."""
        if not (self.admitted or self.runs):
            self.stop()
        self._machine.say(f"the waiter of {run.job} wakes{'' if self.model else ', with no host'}")
        values = as_values(run.offer.values.items())
        params = {"trigger_type": "items", "values": values, "settle": True}
        with self._process(chance, fault, is_below=False) as process, suppress(HostError):
            Wire(self._machine, self._extension).exchange(request(rules.RETRY_FINISHED, params))
        verdicts.collect(self._world, self.node, process)
        if run in self._world.awaiting and run.is_whole and not (self.model or process.harmed):
            raise Violation("verdict", f"the waiter has left the end of {run.job} pending")


def _describe(offer):
    return f"{offer.values['name']} (pairs {offer.id[-4:]})"
