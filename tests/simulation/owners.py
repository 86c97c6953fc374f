"""Under whose prompt a task may run."""

from collections import defaultdict

from .history import Violation
from .records import Records


class Owners:
    """A *feed* is the automations that give the trigger equal arguments."""

    def __init__(self):
        self._feeds = Records(always_scoped=False)
        self._prompts = defaultdict(set)  # by feed: those that it has been polled with
        self._owners = defaultdict(set)  # by job and record

    def polled(self, table, arguments):
        settings = {name: value for name, value in table.items() if name != "task_scope"}
        feed, _ = self._feeds.place(settings, arguments, scoped=False)
        self._prompts[feed].add(table["prompt"])
        return feed

    def cut_short(self, table):
        self._feeds.cut_short(table)

    def offered(self, job, record, automation, feed, *, in_doubt):
        """A task belongs to the feeds that have offered it, and within a scope to those whose
        source has given it. From them it passes only to an equal prompt."""
        table, owners = automation.table, self._owners[job, record] | job.feeds
        passed = any(table["prompt"] in self._prompts[one] for one in owners)
        ours = (job.project, job.label) == (table["project"], table.get("label", "x"))
        unsure = ours and (in_doubt or not feed.certain)
        if not (feed in owners or passed or unsure or job.dropped):
            raise Violation("prompt", f"{job} was offered under {table['prompt']!r}")
        self._owners[job, record].add(feed)
