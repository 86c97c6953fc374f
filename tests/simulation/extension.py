"""The source, and an extension for it that is written in the obvious way."""

from collections.abc import Iterator
from dataclasses import dataclass

from curupira_sdk import Attempt, Cursor, Curupira, RetryLater

from .history import Job, Violation, tick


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


class Extension:
    """The author's code. `trouble` is the fault that it is to meet next, if any."""

    def __init__(self, plan, machine, source):
        self._plan, self._machine, self._source = plan, machine, source
        self.trouble = self.chance = None
        self.starting = None  # the task of the latest `onStarted`
        self.inherited = set()  # tasks of an edited table, whose source is no longer read
        self.read_to_the_end = []  # (project, label), of each such reading
        self.install(Version("on_started" in plan, "on_finished" in plan, "scope" in plan))

    def install(self, version):
        plan, self.version = self._plan, version
        self.app = app = Curupira(name="simulated", version="1")
        kind = WiderItem if version.wider else Item
        options = {}
        if "task_key" not in plan:
            options = {"key": "version" if "binary keys" in plan else "id", "lease": plan.lease}
        options |= {"repeat_after": plan.repeat_after} if plan.repeat_after else {}
        options |= {"lock": "group"} if "lock" in plan else {}
        options |= {"scope": "project"} if version.scoped else {}

        if "cursor" in plan:

            def items(
                project: str,
                cursor: Cursor[int],
                label: str = "x",
                page: int = version.page,
            ) -> Iterator[kind]:
                return self._read(kind, project, label, cursor)
        else:

            def items(project: str, label: str = "x", page: int = version.page) -> Iterator[kind]:
                return self._read(kind, project, label, None)

        def on_started(item: kind, project: str):
            self._started(item, project)

        def on_finished(item: kind, project: str):
            self._finished(item, project, None)

        def on_outcome(item: kind, project: str, attempt: Attempt):
            self._finished(item, project, attempt)

        app.trigger(**options)(items)
        if version.on_started:
            app.on_started(items)(on_started)
        if version.on_finished:
            app.on_finished(items)(on_outcome if "launcher" in plan else on_finished)

    def _meets(self, *troubles):
        met = self.trouble in troubles and self.chance.random() < 0.6
        self.trouble = None if met else self.trouble
        return met

    def _later(self):
        """Some authors pass on a rate limit's reset time as if it were a number of seconds."""
        seconds = self.chance.choice([0, 5, 90, 4000, self._machine.now + 30])
        self._machine.say(f"    the author raises RetryLater({seconds:.0f})")
        return RetryLater(seconds)

    def _read(self, kind, project, label, cursor):
        """With a cursor, the source never gives an item twice."""
        jobs = self._source.search(project, label)
        style = self._plan.seed % 3
        if cursor:
            jobs = [job for job in jobs if job.changed > (cursor.value or 0)]
            jobs.sort(key=lambda job: job.changed)
            if jobs and style == 0:  # before any item is yielded
                cursor.value = jobs[-1].changed
        views = self._source.readings if "changing fields" in self._plan else 0
        for job in jobs:
            self._machine.moment("the source's next item")
            if self._meets("rate limit"):
                raise self._later()
            if cursor and style:
                cursor.value = job.changed
            yield kind(job.id, str(job), job.group, (2001 + job.id).to_bytes(8), views)
            if cursor and style == 2:
                cursor.save()
        self._machine.moment("the source's end")
        if not (cursor and jobs):
            self.read_to_the_end.append((project, label))

    def _job(self, item, project):
        job = self._source.jobs[item.name]
        if project != job.project:
            raise Violation("settings", f"a hook for {job} was given the project {project}")
        return job

    def _started(self, item, project):
        job = self._job(item, project)
        self._machine.moment("on_started")
        if self._meets("veto"):
            raise self._later()
        # A hook that refused what no source can give again would be a fault that never stops.
        has_a_copy = job.open and "cursor" not in self._plan and self.starting not in self.inherited
        if self.version.wider and item.url is None and has_a_copy:
            raise AttributeError("the item has no url")
        if "hiding hooks" in self._plan and job.open:
            self._machine.say(f"    on_started hides {job}")
            job.open, job.hidden = False, tick()
        self._machine.moment("the end of on_started")
        if self._meets("hook error", "veto"):
            raise TimeoutError("the source did not answer")

    def _finished(self, item, project, attempt):
        job, machine = self._job(item, project), self._machine
        told = (
            f": attempt {attempt.number} {attempt.outcome}, final {attempt.final}"
            if attempt
            else ""
        )
        machine.say(f"    on_finished of {job}{told}")
        if attempt:
            _check(job, attempt)
        owed, job.unreported = job.unreported, False  # a hook that never returns has had its call
        job.heard = tick()
        if job.crashes_hook:
            if machine.process.role == "poll":
                raise Violation("host stops", f"on_finished of {job} crashed again, in a poll")
            machine.kill("by its own hook")
        machine.moment("the end of on_finished")
        if self._meets("hook error", "veto"):
            job.hook_errors += 1
            job.unreported = owed and job.hook_errors < 3  # it has six tries, and kills use some up
            raise self._later() if self.chance.random() < 0.5 else OSError("the source is down")


def _check(job, attempt):
    ended = [run for run in job.runs if run.outcome]
    if attempt.outcome not in {run.known_outcome for run in ended}:
        raise Violation("outcome", f"no agent of {job} has ended as {attempt.outcome}")
    if any(run.record is not job.runs[0].record for run in job.runs):
        return  # the hook is not told which of them this is
    if len(ended) == len(job.runs) and job.runs[-1].final is None and not job.runs[-1].told:
        job.runs[-1].final = attempt.final if len(job.runs) == 1 or job.runs[-2].told else None
