"""A round offers first what an operator has asked for, and `tasks why` gives the obstacle that
the round acted on."""

import json
from collections import Counter
from itertools import pairwise

from . import terminal
from .history import Violation

_RESERVATION = 31  # seconds for which another host's offer may keep a task from this one
_KEPT = ("started", "vetoed", "retry", "queued")


def check(world, host, round, offers):
    if not (round.is_whole and _hosts_agree(world)):
        return
    _check_what_is_next(world, offers)
    if "tasks why" in world.plan:
        _check_why(world, host, offers)


def _check_what_is_next(world, offers):
    for before, offer in pairwise(offers):
        other, job = (world.source.jobs[one.values["name"]] for one in (before, offer))
        is_urgent = job.named > max(job.dropped, job.last_sent.began if job.last_sent else 0)
        is_behind = before.automation is offer.automation and not other.named
        if is_urgent and is_behind and not world.source.strands:
            raise Violation("next", f"{other} was offered before {job}, which was asked for")


def _check_why(world, host, offers):
    tasks = [json.loads(offer.values["_task"]) for offer in offers]
    offered = {(task["scope"], task["key"]) for task in tasks}
    sizes = Counter(offer.automation.name for offer in offers)
    had_room = max(sizes.values(), default=0) < host.plan.batch
    others = [other.last_poll for other in world.hosts if other is not host]
    is_alone = max(others, default=0) + _RESERVATION < world.machine.now
    for answer in terminal.run(world, host, "tasks", "why", "--format", "json") or ():
        one, obstacle = (answer["scope"], answer["key"]), answer["obstacle"]
        job, record = world.rows.get(one) or _queued(world, *one)
        if one in offered and obstacle:
            raise Violation("why", f"the round offered {job}, and it says: {answer['why']}")
        if not job or one in offered:
            continue
        if obstacle and not _may_be_so(world, job, record, obstacle):
            raise Violation("why", f"{job} has no such obstacle: {answer['why']}")
        read = (job.project, job.label) in world.extension.read_to_the_end
        # This very round may be the one that shows another host's automation to be gone.
        is_its_own = not (others and world.has_new_settings)
        in_view = (answer["exact_state"] in _KEPT and is_its_own) or (job.open and read)
        if not obstacle and had_room and is_alone and in_view and record is world.record_of(job):
            raise Violation("why", f"the round held {job} back, and it says: {answer['why']}")


def _queued(world, scope, key):
    record = world.scopes.get(scope)
    jobs = (job for job in world.source.jobs.values() if str(job.id) == key)
    return next((job for job in jobs if record and world.record_of(job) is record), None), record


def _hosts_agree(world):
    """`tasks why` goes by one clock, and the last whole round's settings."""
    same = all(host.tables is world.tables for host in world.hosts if host.model)
    return same and world.rounds_since_edit > 1 and not world.safety.clock_wrong_until


def _may_be_so(world, job, record, obstacle):
    jobs = world.source.jobs.values()
    match obstacle:
        case "lock":
            rivals = [
                one for one in jobs if one.group == job.group and (one is not job or one.runs)
            ]
            return "lock" in world.plan and bool(rivals)
        case "daily_limit" | "daily_cost":
            return any(f"task_{obstacle}" in table for table in world.tables.values())
        case "breaker":
            return world.safety.breakers.may_have_opened(world.safety.runs)
        case "paused":
            return bool(world.safety.pauses)
        case "turn":
            return sum(one.unheard for one in jobs) > 1
        case "stranded":
            return bool(world.source.strands or world.safety.ledger_lost)
    return True  # the task's own state
