"""`status` tells of due work that does not get done, and of nothing else."""

import shlex

from . import progress, terminal, verdicts
from .history import Violation, tick
from .safety import HOUR

HOURS_TO_NOTICE = 2  # with a round every ten minutes. The manual states this.

# The faults that last through a siege, and the problem that each must become.
_SIEGES = {
    "clones": "nothing_starts",
    "on_started": "nothing_starts",
    "on_finished": "undelivered",
    "the source": "source",
    "the model": "breaker",
    "the host": "host_stopped",
}


def listed(world, host):
    """Each with its scope. Every one must have a cause."""
    entries = terminal.run(world, host, "status", "--format", "json")
    found = [
        one | {"scope": entry["scope"]} for entry in entries or () for one in entry["problems"]
    ]
    if entries is not None and world.last_exit_code != bool(found):
        raise Violation("status", f"it exits with {world.last_exit_code}, and lists {found}")
    for problem in found:
        world.machine.say(f"status: {problem['kind']}: {problem['text']}")
        is_fair = "fair weather" in world.plan and not world.calm_since  # which stops hosts
        if is_fair or not _has_a_cause(world, problem):
            raise Violation("false alarm", f"{problem['kind']}: {problem['text']}")
    if entries is not None:
        _check_stopped_hosts(world, host.node, found)
    return found


def _check_stopped_hosts(world, node, found):
    """Only a pause says that a host is meant to be stopped."""
    said = {one["key"] for one in found if one["kind"] == "host_stopped"}
    for host in world.hosts:
        has_gone = host.node == node and host.has_gone and not host.model
        if has_gone and host.settings not in said and not world.safety.may_be_paused():
            raise Violation("no alarm", f"{host.name} has stopped, and status does not say so")


def _has_a_cause(world, problem):
    runs, extension, now = world.safety.runs, world.extension, world.machine.now
    match problem["kind"]:
        case "host_stopped":
            gone = [host for host in world.hosts if host.has_gone and not host.model]
            return any(host.settings == problem["key"] for host in gone)
        case "source":
            return extension.source_errors > 0
        case "breaker":
            return world.safety.breakers.may_have_opened(runs)
        case "nothing_starts":
            since = min(host.offered_since or now for host in world.hosts)
            long_ago = since + HOUR <= now or world.safety.clock_wrong_until
            return long_ago or extension.start_errors >= 3
        case "undelivered":
            job, _ = world.rows.get((problem["scope"], problem["key"]), (None, None))
            # A try that succeeded while the ledger was away has been used up too.
            return job is None or job.hook_errors + world.rounds_cut_short + bool(job.heard) >= 6
        case "stranded":
            return bool(world.source.strands or world.safety.ledger_lost)
        case "unjudged":
            job, _ = world.rows.get((problem["scope"], problem["key"]), (None, None))
            return job is None or any(run.bare and "unknown" in run.verdicts for run in job.runs)
        case "limit_cannot_hold":
            unread = any(run.ending and run.tokens is None for run in runs)
            return world.has_had_a_cap and unread


def siege(world, host, chance):
    """One fault lasts, and only this host polls."""
    if world.is_limited or "task_backlog" in world.plan:
        return  # then work may wait with no fault
    for one in world.hosts:
        world.kill(one)
    world.source.add()
    broken = chance.choice([name for name in _SIEGES if _can_break(world, host, name)])
    world.machine.say(f"A FAULT OF {broken} LASTS")
    host.broken, world.extension.broken = broken == "clones", broken
    ending, rounds = "is refused" if broken == "the model" else "succeeds", 3
    # An earlier agent's note may only now open the breaker, and then nothing is due for an hour.
    is_held = any(run.ending and not run.recorded for run in world.safety.runs)
    is_held &= world.safety.breakers.may_have_opened(world.safety.runs)
    for _ in range((HOURS_TO_NOTICE + is_held) * HOUR // (rounds * progress.ROUND_SECONDS)):
        for _ in range(rounds):
            host.cycle(progress.ROUND_SECONDS, ending)
        if broken == "the host":
            host.launch()
            world.kill(host)
        if _SIEGES[broken] in (kinds := {problem["kind"] for problem in listed(world, host)}):
            break
    else:
        raise Violation("no alarm", f"after hours with a fault of {broken}, status lists {kinds}")
    host.broken, world.extension.broken = False, None


def _can_break(world, host, name):
    if name in ("on_started", "on_finished"):
        return getattr(world.extension.version, name)
    if name == "the model":
        return host.is_launched
    return name != "the host" or (host.plan.watch and "unseen host" not in world.plan)


def settle(world, host, due):
    """What is due, less what the SDK has rightly given up and said so."""
    if any(job.unreported and job.hook_errors for job in due):
        _mend(world, host, [one for one in listed(world, host) if one["kind"] == "undelivered"])
    strands = [job for job in due if (job.project, job.label) in world.source.strands]
    for job in strands:  # a ledger that was lost since its offer knows nothing of its automation
        if job.runs and job.runs[-1].task.admitted < world.safety.ledger_lost:
            del due[job]
    dead = [job for job in due if job.may_have_died_thrice() and not job.wanted]
    if strands or dead:
        keys = {key for (_, key), (job, _) in world.rows.items() if job in due}
        answers = terminal.run(world, host, "tasks", "why", "--format", "json", "--", *keys)
        for answer in answers:
            job, _ = world.rows.get((answer["scope"], answer["key"]), (None, None))
            if job in dead and answer["exact_state"] == "failed" and _has_heard(world, job):
                due.pop(job, None)
            is_stranded = job in strands and answer["obstacle"] == "stranded"
            if is_stranded and _is_said_aloud(world, host, job, answer["scope"]):
                due.pop(job, None)
    return due


def _has_heard(world, job):
    is_owed_a_word = world.extension.has_always_had_its_hook and "plain hook" not in world.plan
    return job.heard > job.runs[-1].began or not is_owed_a_word


def _is_said_aloud(world, host, job, scope):
    """Unless the source offers it, or it has run under the edited settings."""
    if len({run.record for run in job.runs}) > 1:
        return True
    is_offered = job.open and not job.runs and progress.is_offered(world, job)
    said = any((one["kind"], one["scope"]) == ("stranded", scope) for one in listed(world, host))
    return said and not is_offered


def check_that_all_can_be_mended(world, host):
    found = listed(world, host)
    verdicts.check_states(world, host, found)
    _check_stranded(world, host, {one["scope"] for one in found if one["kind"] == "stranded"})
    if not found:
        return
    had_verdicts_to_take = bool(world.awaiting)
    _mend(world, host, found)
    host.cycle(1)
    for problem in listed(world, host):
        # The verdicts that this round has taken may have opened the breaker only now.
        is_new = had_verdicts_to_take and problem["kind"] == "breaker" and not _has(found, problem)
        if problem["kind"] != "limit_cannot_hold" and not is_new:  # which takes an edit
            raise Violation("lasting alarm", f"{problem['kind']}: {problem['text']}")


def _has(found, problem):
    return any((one["kind"], one["scope"]) == (problem["kind"], problem["scope"]) for one in found)


def _check_stranded(world, host, scopes):
    """What `tasks why` calls stranded is a problem, unless it has run in another scope, or is
    an offer that no host has claimed."""
    asked = world.source.strands and terminal.run(world, host, "tasks", "why", "--format", "json")
    for answer in asked or ():
        job, record = world.rows.get((answer["scope"], answer["key"]), (None, None))
        unsaid = job and answer["obstacle"] == "stranded" and answer["scope"] not in scopes
        is_owed = answer["exact_state"] != "offered" or "cursor" in world.plan  # which queues it
        if unsaid and is_owed and all(run.record is record for run in job.runs):
            raise Violation("no alarm", f"{job} is stranded, and status does not say so")


def _mend(world, host, found):
    for problem in found:
        words = shlex.split(problem["command"] or "")[1:]
        if words[:1] == ["host"]:
            # The SDK cannot name the file of a host that it does not find.
            for one in (one for one in world.hosts if one.settings in words or not one.is_found):
                one.cycle(1)
        if words[:1] == ["tasks"]:
            world.machine.say(f"tasks {words[1]}, for {problem['kind']}")
            terminal.run(world, host, *words[:2], "--format", "json", *words[2:])
            world.safety.breakers.may_have_closed()
            world.resumed = tick()
