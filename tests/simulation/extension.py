"""The source, and an extension for it that is written in the obvious way."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import curupira_sdk as sdk

from . import hangs, told
from .history import SUCCESSES, Job, Violation, tick
from .surprises import AuthorsError


@dataclass
class Item:
    id: int
    name: str
    group: int
    version: bytes
    views: int


@dataclass
class WiderItem(Item):
    url: str = "https://example.invalid"


@dataclass(frozen=True)
class Version:
    on_started: bool
    on_finished: bool
    scoped: bool
    wider: bool = False
    page: int = 20  # the default of that setting


class Source:
    def __init__(self, plan):
        self._plan = plan
        self.jobs = {}
        self.readings = 0
        self.strands = set()  # (project, label), of the jobs that an edit may have stranded
        for _ in range(plan.items):
            self.add()

    def add(self):
        """Two projects number their items alike."""
        number = len(self.jobs)
        project, id = "api", number
        if "two projects" in self._plan:
            project, id = ("api", "web")[number % 2], number // 2
        label = "xy"[number % 2] if "two labels" in self._plan else "x"
        job = Job(project, id, label, group=number % 5 // 3)
        self.jobs[str(job)] = job
        return job

    def search(self, project, label):
        self.readings += 1
        found = [j for j in self.jobs.values() if (j.project, j.label) == (project, label)]
        turn = self.readings % (len(found) or 1) if "changing order" in self._plan else 0
        return [job for job in found[turn:] + found[:turn] if job.open]


def _app(version, plan):
    options = {}
    if "task_key" not in plan:
        options = {"key": "version" if "binary keys" in plan else "id", "lease": plan.lease}
    options |= {"repeat_after": plan.repeat_after} if plan.repeat_after else {}
    options |= {"lock": "group"} if "lock" in plan else {}
    options |= {"scope": "project"} if version.scoped else {}
    options |= {"timeout": hangs.TIMEOUT} if "hang" in plan else {}
    return _written(version, "cursor" in plan, "plain hook" in plan, **options)


@cache
def _written(version, has_a_cursor, has_a_plain_hook, **options):
    app, kind = sdk.Curupira(name="simulated", version="1"), WiderItem if version.wider else Item
    if has_a_cursor:

        def items(
            project: str, cursor: sdk.Cursor[int], label: str = "x", page: int = version.page
        ) -> Iterator[kind]:
            return Extension.current.read(kind, (project, label, page), cursor)
    else:

        def items(project: str, label: str = "x", page: int = version.page) -> Iterator[kind]:
            return Extension.current.read(kind, (project, label, page), None)

    def on_started(item: kind, project: str):
        Extension.current.started(item, project)

    if has_a_plain_hook:

        def on_finished(item: kind, project: str):
            Extension.current.finished(item, project, None)
    else:

        def on_finished(item: kind, project: str, attempt: sdk.Attempt):
            Extension.current.finished(item, project, attempt)

    app.trigger(**options)(items)
    if version.on_started:
        app.on_started(items)(on_started)
    if version.on_finished:
        app.on_finished(items)(on_finished)
    return app


class Extension:
    """The author's code. `trouble` is the fault that it is to meet next, if any."""

    current = None  # seeds share their apps, since making one is slow

    def __init__(self, plan, machine, source, safety):
        self._plan, self._machine, self._source, self._safety = plan, machine, source, safety
        Extension.current = self
        self.trouble = self.chance = None
        self.broken = None  # the function that fails every time
        self.skips = False  # `on_started` has, in this process
        self.feeds = {}  # by their arguments, in this round
        self.read_to_the_end = []  # (project, label), of each such reading
        self.has_slipped = False  # the source has, in this round
        self.start_errors = self.source_errors = 0
        self.has_always_had_its_hook, self.default_has_moved = True, False
        self.install(Version("on_started" in plan, "on_finished" in plan, "scope" in plan))

    def install(self, version):
        self.version, self.app = version, _app(version, self._plan)
        self.has_always_had_its_hook &= version.on_finished
        self.default_has_moved |= version.page != Version.page
        self.signature = version.wider, version.page, "task_key" in self._plan  # as a host sees it

    def _meets(self, *troubles):
        met = self.trouble in troubles and self.chance.random() < 0.6
        self.trouble = None if met else self.trouble
        return met

    def _later(self):
        """Some authors pass on milliseconds as if they were seconds."""
        seconds = self.chance.choice([0, 5, 90, 4000, 3_600_000])
        self._machine.say(f"    the author raises RetryLater({seconds:.0f})")
        return sdk.RetryLater(seconds)

    def read(self, kind, arguments, cursor):
        """With a cursor, the source never gives an item twice."""
        jobs, feed = self._source.search(*arguments[:2]), self.feeds.get(arguments)
        style = self._plan.seed % 3
        if self.broken == "the source":
            self.source_errors += 1
            raise sdk.RetryLater(900)
        if cursor:
            jobs = [job for job in jobs if job.changed > (cursor.value or 0)]
            jobs.sort(key=lambda job: job.changed)
            if jobs and style == 0:  # before any item is yielded
                cursor.value = jobs[-1].changed
        views = self._source.readings if "changing fields" in self._plan else 0
        for job in jobs:
            self._machine.moment("the source's next item")
            if self._meets("rate limit"):
                self.source_errors += 1
                raise self._later()
            if self.broken == "the answer":
                self.source_errors += 1
                self.has_slipped = True
                self._machine.say("    the source raises what nobody has foreseen")
                raise AuthorsError("the answer is not JSON")
            if self._meets("hang"):
                self.source_errors += 1
                hangs.hang(self._machine)
            if cursor and style:
                cursor.value = job.changed
            job.feeds |= {feed} - {None}
            yield kind(job.id, str(job), job.group, (2001 + job.id).to_bytes(8), views)
            if cursor and style == 2:
                cursor.save()
        self._machine.moment("the source's end")
        if not (cursor and jobs):
            self.read_to_the_end.append(arguments[:2])

    def _job(self, item, project):
        job = self._source.jobs[item.name]
        if project != job.project:
            raise Violation("settings", f"a hook for {job} was given the project {project}")
        if self.version.wider and item.url != WiderItem.url:
            raise Violation("field", f"a hook for {job} was given {item.url!r} for a new field")
        return job

    def started(self, item, project):
        job = self._job(item, project)
        self._machine.moment("on_started")
        if self._meets("veto"):
            raise self._later()
        if self._meets("hook skips"):
            self.skips = True
            raise self._skip(job)
        if self.broken == "on_started":
            self.start_errors += 1
            raise AuthorsError("the token has expired")
        if "hiding hooks" in self._plan and job.open:
            self._machine.say(f"    on_started hides {job}")
            job.open, job.hidden = False, tick()
        self._machine.moment("the end of on_started")
        if self._meets("hang"):
            self.start_errors += 1
            hangs.hang(self._machine)
        if self._meets("hook error", "veto"):
            self.start_errors += 1
            raise AuthorsError("the source did not answer")

    def _skip(self, job):
        self._machine.say(f"    the author skips {job}")
        job.dropped = job.unwanted = tick()
        job.wanted = job.unreported = False
        return sdk.Skip("it is no longer wanted")

    def finished(self, item, project, attempt):
        job, machine = self._job(item, project), self._machine
        machine.say(f"    on_finished of {job}{told.describe(attempt)}")
        runs = told.check(job, attempt, machine.process) if attempt else told.check_plain(job)
        if not attempt or attempt.outcome in SUCCESSES:
            self._safety.breakers.may_have_closed(unless=runs)
        job.hook_errors += 1  # unless it returns
        self._meet_trouble(job)
        job.hook_errors -= 1
        poor = any(run.ending == "does poor work" for run in runs)
        if poor and attempt.outcome in SUCCESSES:
            machine.say("    the author rejects the work")
            for run in runs:
                run.rejected, run.final = run.rejected or tick(), None
            raise sdk.Failed(told.REJECTION)
        job.unreported, job.heard = False, tick()
        if self._meets("hook skips"):
            raise self._skip(job)

    def _meet_trouble(self, job):
        machine = self._machine
        if job.crashes_hook:
            if machine.process.role == "poll":
                raise Violation("host stops", f"on_finished of {job} crashed again, in a poll")
            machine.kill("by its own hook")
        machine.moment("the end of on_finished")
        if self._meets("hang"):
            hangs.hang(machine)
        if self.broken == "on_finished":
            raise AuthorsError("the push is refused")
        if self._meets("hook error", "veto"):
            raise (
                self._later() if self.chance.random() < 0.5 else AuthorsError("the source is down")
            )
