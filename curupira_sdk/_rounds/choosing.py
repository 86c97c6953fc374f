"""A round's second step: which keys it considers, and in what order.

1. What an operator has asked for by its key, and then what the ledger owes: tasks whose lease
   has ended, and vetoed or retried ones.
2. The source's items, or with a cursor the queue's.
3. Vetoed and retried tasks in their first round, so that the source could give a fresh copy.
4. Repeats and refused tasks, and last of all the tasks that a running host is ignoring.
"""

from __future__ import annotations

from functools import partial
from itertools import chain, islice

from .._base.clock import HOUR, SKEW, now
from .._ledger import rows
from .._rules import transitions
from ..framing import log
from .candidates import Candidate, Candidates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._rules.row import Row
    from .._triggers.context import Poll
    from .context import Context
    from .intake import Intake
    from .offering import Offering
    from .source import Source

# So that a round does not grow with what is waiting.
_FRONT = 200  # of the tasks that are due: only these may head the batch
_MOST_READ = 1000  # of the rest, in all but one round an hour
_MOST_AHEAD = 10_000
_SAMPLE = "task_backlog will skip all that the source gives now. One item shows the prompt."


class Choosing:
    def __init__(self, context: Context, source: Source, poll: Poll, offering: Offering) -> None:
        self._context, self._offering, self._known = context, offering, context.known
        self._store, self._scope = context.store, context.scope
        self._found = Candidates(context, source, poll)
        self._ended = rows.EndedKeys(context.store, context.scope)
        self._feeds = context.automations.feeds_of(context.known)
        self._intake: Intake | None = None
        if context.automation.trigger.cursor or context.known.skipping:
            from .intake import Intake

            self._intake = Intake(context, source, self._found)
            poll.backlog = context.known.skipping
        self.awaiting_a_copy: list[Row] = []
        self.has_read_all = False  # so a key that the source has not given is gone

    def candidates(self) -> Iterator[Candidate]:
        first, later = self._owed()
        is_taken_in = self._intake and self._intake.is_needed
        if self._intake and is_taken_in:  # at once: the host may stop after one offer
            self._intake.flush()  # what a source that is stuck had given
            if self._context.asks_source:
                self._intake.read()
        from_source = self._from_source() if self._context.asks_source and not is_taken_in else ()
        fresh = chain(self._queued(), from_source)
        yield from self._while_open(self._urgent_first(map(Candidate.owed, first), fresh))
        self.has_read_all = not self._offering.is_closed
        yield from self._while_open(map(Candidate.owed, later))
        yield from self._while_open(self._offering.those_put_off())

    def is_mine(self, row: Row) -> bool:
        return row.feed in ("", *self._feeds)

    def _while_open(self, candidates: Iterator[Candidate]) -> Iterator[Candidate]:
        while not self._offering.is_closed and (candidate := next(candidates, None)):
            yield candidate

    def _urgent_first(
        self, owed: Iterator[Candidate], fresh: Iterator[Candidate]
    ) -> Iterator[Candidate]:
        """Their items may have been mended, so the source is read as far as those."""
        asked = rows.urgent(self._store, self._scope)
        urgent = {row.key: Candidate.owed(row) for row in asked if self.is_mine(row)}
        missing, ahead = set(urgent), list[Candidate]()
        while missing and len(ahead) < _MOST_AHEAD and (candidate := next(fresh, None)):
            if candidate.key in missing:
                missing.remove(candidate.key)
                urgent[candidate.key] = candidate
            else:
                ahead.append(candidate)
        # One with no item at all must not count as considered: the source may yet give it.
        bare = {row.key for row in asked if not row.pairs} & missing
        yield from chain((urgent[key] for key in urgent if key not in bare), owed, ahead, fresh)

    def _owed(self) -> tuple[list[Row], Iterator[Row]]:
        """Those that head the batch, and those that wait for the source to give a fresh copy."""
        store, scope, corrected = self._store, self._scope, self._context.with_true_timers
        for row in rows.waiting_too_long(store, scope, now()):
            corrected(row)
        started = map(corrected, rows.live(store, scope, ["started"]))
        lapsed = [row for row in started if not transitions.is_running(row, now())]
        waiting = rows.waiting(store, scope, now())
        front = [*filter(self.is_mine, chain(lapsed, islice(waiting, _FRONT)))]
        first = [row for row in front if self._comes_first(row)]
        self.awaiting_a_copy = [row for row in front if row not in first]
        is_stuck = all(row.due < now() - HOUR for row in front)
        return (
            sorted(first, key=lambda row: not transitions.can_resume(row, now())),
            chain(self.awaiting_a_copy, self._the_rest(waiting, is_stuck)),
        )

    def _the_rest(self, waiting: Iterator[Row], is_stuck: bool) -> Iterator[Row]:
        yield from filter(self.is_mine, islice(waiting, _MOST_READ - _FRONT))
        if is_stuck and self._context.is_time_for("owed"):
            yield from filter(self.is_mine, waiting)

    def _comes_first(self, row: Row) -> bool:
        if self._known.has_another_prompt(row):
            return row.looked_up and not self._known.lacks(row)
        return transitions.comes_first(row)

    def _queued(self) -> Iterator[Candidate]:
        if not (automation := self._context.automation).trigger.cursor:
            return
        from .._ledger import queue

        store, scope, taken = self._store, self._scope, self._offering.taken
        spent: list[str] = []
        for row in (x for feed in self._feeds for x in queue.in_order(store, scope, feed, taken)):
            if (since := self._ended.since(row.key)) is not None and not self._repeats(since):
                spent.append(row.key)
            elif self._known.lacks(row):
                self._context.process.hide("stranded")
            else:
                queue.remove(store, scope, spent)
                spent.clear()
                yield Candidate(row.key, row.lock, partial(automation.renewed, row.pairs))
        queue.remove(store, scope, spent)

    def _from_source(self) -> Iterator[Candidate]:
        """Most keys of a long source have ended, so their rows are not read."""
        preview = self._store.read_only  # which says how each has ended
        found = self._intake.preview() if self._intake and preview else self._found.distinct()
        for key, item, fields in found:
            if preview and self._known.skipping:
                self._context.process.hide("to be skipped, as the backlog")
                if not self._offering.sent:
                    log(f"{self._context.label}: {_SAMPLE}")
                    yield self._found.of(key, item, fields)
            elif preview or (since := self._ended.since(key)) is None:
                yield self._found.of(key, item, fields)
            elif self._repeats(since):
                self._offering.put_off(self._found.of(key, item, fields), since)

    def _repeats(self, ended: float) -> bool:
        """Whether a key that ended then is worth judging. A time that lies ahead is corrected."""
        period = self._known.repeat_after
        return period is not None and not now() - period < ended < now() + SKEW
