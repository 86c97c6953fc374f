"""Under whose prompt a task may run."""

from collections import defaultdict

from .history import Violation
from .records import Records


class Owners:
    """A *feed* is the automations that give the trigger equal arguments."""

    def __init__(self):
        self._feeds = Records(always_scoped=False)
        self._prompts = defaultdict(set)  # by feed: those that it has been polled with

    def polled(self, table, arguments):
        settings = {name: value for name, value in table.items() if name != "task_scope"}
        feed, _ = self._feeds.place(settings, arguments, scoped=False)
        self._prompts[feed].add(table["prompt"])
        return feed

    def cut_short(self, table):
        self._feeds.cut_short(table)

    def offered(self, job, automation, feed, *, mixed):
        """A job belongs to the feeds whose source has given it, and passes to an equal prompt."""
        table = automation.table
        passed = any(table["prompt"] in self._prompts[one] for one in job.feeds)
        ours = (job.project, job.label) == (table["project"], table.get("label", "x"))
        # SDK 0.3.0 also passed a task to whichever automation seemed to have replaced its own.
        unsure = ours and (mixed or not feed.certain)
        if not (feed in job.feeds or passed or unsure or job.dropped):
            raise Violation("prompt", f"{job} was offered under {table['prompt']!r}")
        job.feeds.add(feed)
