"""`/metrics`. All are gauges, since the ledger forgets old attempts and a counter may not fall."""

from __future__ import annotations

from collections import Counter

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from ..._display.text import printable
from ..._rules.row import QUEUED, STATES
from .overview import HEADINGS, Overview
from .totals import OUTCOMES

_SCOPE = ("scope", "extension", "trigger", "repository")


def exposition(found: Overview, failing_channels: int) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, about: str, *labels: str) -> Gauge:
        return Gauge(f"curupira_{name}", about, labels, registry=registry)

    gauge("healthy", "1 if there is no problem.").set(not found.troubles)
    gauge("ledger_up", "1 if the ledger could be read.").set(found.is_read)
    gauge("last_reading_timestamp_seconds", "When it was last asked.").set(found.taken)
    gauge("failing_notify_urls", "Those that did not take their last alert.").set(failing_channels)
    problems = gauge("problems", "What needs a person.", "kind")
    kinds = Counter(one.kind for one in found.troubles)
    for kind in HEADINGS if found.is_read else kinds:
        problems.labels(kind).set(kinds[kind])

    tasks = gauge("tasks", "Tasks in each state.", *_SCOPE, "state")
    good = gauge("last_good_round_timestamp_seconds", "The last round with no error.", *_SCOPE)
    attempts = gauge("recent_attempts", "Ended attempts of the last 24 hours.", *_SCOPE, "outcome")
    cost = gauge("recent_cost_dollars", "What they reported, if any did.", *_SCOPE)
    uncounted = gauge("recent_uncounted_attempts", "Those that reported no cost.", *_SCOPE)
    partial = gauge("recent_partial_attempts", "Those that reported only a part.", *_SCOPE)
    paused = gauge("paused", "1 while an operator has paused it.", *_SCOPE)
    for one in found.scopes:
        scope = one.health.scope
        labels = [*map(printable, (scope.id, scope.extension, scope.trigger, scope.repository))]
        for state in (QUEUED, *STATES):
            tasks.labels(*labels, state).set(one.counts.get(state, 0))
        for outcome in OUTCOMES:
            attempts.labels(*labels, outcome).set(one.last_day.outcomes[outcome])
        uncounted.labels(*labels).set(one.last_day.uncounted)
        partial.labels(*labels).set(sum(tally.partial for tally in one.last_day.tallies))
        paused.labels(*labels).set(one.health.facts.pause is not None)
        if one.last_day.cost is not None:
            cost.labels(*labels).set(one.last_day.cost)
        if one.health.in_use and one.health.good:
            good.labels(*labels).set(one.health.good)
    return generate_latest(registry)
