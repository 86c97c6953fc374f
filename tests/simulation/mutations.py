"""Faults that are put into the SDK, to show that each rule of the simulation can fail."""

from dataclasses import dataclass
from types import SimpleNamespace

from curupira_sdk._agents import notes, watchers
from curupira_sdk._agents.host import facts, pending, refusals
from curupira_sdk._ledger import history, queue, rows
from curupira_sdk._rounds import automation, claims, edits, intake, lifecycle, presence, recovery
from curupira_sdk._rules import admission, automations, breaker, endings, problems, transitions
from curupira_sdk._tools.operating import changes, naming, pausing, why


@dataclass
class Mutation:
    owner: object
    member: str
    broken: object
    rule: str  # that must then fail
    seed: int  # that finds it, and is therefore one of the quick seeds
    traits: tuple = ()  # of others that are worth trying; one that they lack begins with "-"

    def suits(self, plan):
        return all((name.lstrip("-") in plan) != name.startswith("-") for name in self.traits)


def gives(value):
    return lambda *_, **__: value


def claim_briefly(*args, claim=transitions.claim):
    return claim(*args[:-1], args[-1] / 10)


def claim_any_attempt(row, now, attempt, *rest, claim=transitions.claim):
    return claim(row.but(attempt=attempt), now, attempt, *rest)


def finish_with(more, finish=endings.finish):
    return lambda *args, **options: finish(*args[:-1], args[-1] + more, **options)


def queue_all_but_one(store, scope, feed, entries, now, add=queue.add):
    add(store, scope, feed, entries[1:], now)


def trial_only_while_on_offer(row, now, facts, trial=admission._trial):
    is_running = facts.trial and transitions.is_running(facts.trial, now)
    return None if is_running else trial(row, now, facts)


def held_by_its_state_alone(health, row, around, held=why._held, **options):
    return held(health, row, admission.Facts(), **options)


def accept_anyway(row, now, record, *_, **__):
    return endings.notified(row, now, record.number)


def a_slip(*_):
    raise TypeError("a slip that the SDK catches, and only logs")


def always_failing(facts, source=problems._source):
    for sighting in facts.sightings:
        sighting.failing_since = 1
    return source(facts)


def stamped_with_the_first_scope(self, row, task=automation.Automation.task):
    self.trigger.first_scope = getattr(self.trigger, "first_scope", row.scope)
    return task(self, row.but(scope=self.trigger.first_scope))


def only_longer(claim, lease_of=presence.lease_of):
    return max(lease_of(claim), claim.lease_until)


def only_shorter(claim, lease_of=presence.lease_of):
    return min(lease_of(claim), claim.lease_until)


def tell_every_hook(self, event, *more, call=lifecycle.Lifecycle._call):
    if hook := self._trigger.hooks.get(event):
        hook.hears_every_attempt = True
    return call(self, event, *more)


def unless_paused(steps, row, obstacle=claims.Steps._obstacle):
    found = obstacle(steps, row)
    return None if found and found.kind == "paused" else found


def for_ever(request, pause=pausing.pause):
    request.seconds = None
    return pause(request)


def resume_and(more, clear_alarms=pausing._clear_alarms):
    return lambda store, health: more(store, health) or clear_alarms(store, health)


def clear_the_marks(store, health):
    for one in watchers.stopped():
        watchers.clear(one.settings)


def retire(store, health):
    store.write("UPDATE curupira_sightings SET removed = TRUE")


_HOOK = ("on_finished",)
_BARE = "-launcher", "-unseen host"

MUTATIONS = {
    "a logged exception": Mutation(claims.Steps, "after_hook", a_slip, "exception", 4, _HOOK),
    "a short lease": Mutation(
        transitions, "claim", claim_briefly, "repeat", 161, ("kill host", *_BARE)
    ),
    "a claim of any attempt": Mutation(
        transitions, "claim", claim_any_attempt, "attempt", 0, ("slow checkout",)
    ),
    "nothing is owed": Mutation(rows, "live", gives([]), "progress", 46, ("hiding hooks", "kill")),
    "a retry too many": Mutation(
        endings, "finish", finish_with(1), "repeat", 2, ("expired login",)
    ),
    "no retries": Mutation(endings, "finish", finish_with(-9), "progress", 19, ("task_retries",)),
    "no breaker": Mutation(
        breaker.Breaker, "waits", gives(False), "breaker", 479, ("usage limit",)
    ),
    "a second trial": Mutation(
        admission, "_trial", trial_only_while_on_offer, "trial", 112, ("usage limit",)
    ),
    "no lock": Mutation(admission, "_lock", gives(None), "lock", 4, ("lock",)),
    "a lock that an operator frees": Mutation(history, "working", gives([]), "lock", 12, ("lock",)),
    "no daily limit": Mutation(
        history, "sums_of_the_day", gives((0, 0, 0)), "daily limit", 24, ("task_daily_limit",)
    ),
    "no daily cost": Mutation(
        admission, "_daily_cost", gives(None), "daily cost", 47, ("task_daily_cost", "launcher")
    ),
    "a leaking queue": Mutation(queue, "add", queue_all_but_one, "progress", 10, ("cursor",)),
    "no backlog": Mutation(intake.Intake, "_skip", gives(None), "backlog", 5, ("task_backlog",)),
    "an heir with any prompt": Mutation(
        automations, "_tells_the_same", gives(True), "prompt", 129, ("edit",)
    ),
    "one try of a hook": Mutation(recovery, "_notify_again", gives(None), "progress", 9, _HOOK),
    "a guessed outcome": Mutation(
        notes, "read", gives(notes.Note("succeeded", 0)), "outcome", 63, ("expired login", *_HOOK)
    ),
    "no task_must_change": Mutation(
        endings, "fault", gives(None), "outcome", 82, ("idle agents", *_HOOK)
    ),
    "a refusal is a failure": Mutation(
        endings, "_DEAR_REFUSALS", 0, "progress", 54, ("usage limit",)
    ),
    "no refusal is a failure": Mutation(
        endings, "_DEAR_REFUSALS", 99, "repeat", 109, ("usage limit",)
    ),
    "no Skip": Mutation(
        transitions, "skip_claim", gives(None), "skip", 284, ("unwanted item", "on_started")
    ),
    "no Failed": Mutation(endings, "reject", accept_anyway, "progress", 163, ("broken check",)),
    "a cancel that the hook takes for a success": Mutation(
        endings,
        "cancelled",
        lambda record: record.but(outcome="unknown"),
        "cancel",
        152,
        ("tasks cancel", *_HOOK),
    ),
    "endless deaths": Mutation(transitions, "MOST_DEATHS", 99, "deaths", 20, ("killer item",)),
    "no turns after a death": Mutation(
        admission, "_turn", gives(None), "deaths", 41, ("killer item",)
    ),
    "a why with rules of its own": Mutation(
        why, "_held", held_by_its_state_alone, "why", 6, ("tasks why",)
    ),
    "no word of failed clones": Mutation(
        problems, "_nothing_starts", gives([]), "no alarm", 84, ("siege",)
    ),
    "no word of undelivered work": Mutation(
        problems, "_undelivered", gives([]), "no alarm", 69, ("siege",)
    ),
    "no word of a stranded task": Mutation(
        problems, "_stranded", gives([]), "progress", 64, ("edit",)
    ),
    "a false alarm": Mutation(
        problems, "_source", always_failing, "false alarm", 10, ("fair weather",)
    ),
    # Edits, upgrades and errors.
    "silent edits": Mutation(edits, "question", gives([]), "edit", 35, ("edit",)),
    "a task that leaves its scope": Mutation(
        automation.Automation, "task", stamped_with_the_first_scope, "scope", 12, ("two projects",)
    ),
    "a cap that cannot hold": Mutation(
        refusals, "_reasons", gives([]), "refusal", 34, ("task_daily_cost", *_BARE)
    ),
    "no default for a new field": Mutation(
        automation.Automation, "renewed", lambda _, kept: kept, "field", 309, ("upgrade",)
    ),
    "an error that kills agents": Mutation(
        facts.Host, "has_a_task", gives(False), "host stops", 258, ("source error",)
    ),
    "an error that a finite run hides": Mutation(
        facts.Host, "has_a_task", gives(True), "host goes on", 116, ("source error",)
    ),
    "a plain hook that hears of failures": Mutation(
        lifecycle.Lifecycle, "_call", tell_every_hook, "plain hook", 26, ("plain hook", *_HOOK)
    ),
    # Agents at work.
    "no renewal": Mutation(
        presence, "lease_of", only_shorter, "repeat", 129, ("long task", "launcher")
    ),
    "a lease that outlasts keeper and host": Mutation(
        presence, "lease_of", only_longer, "lease", 311, ("launcher", "killer item")
    ),
    "a retry beside an agent": Mutation(
        presence, "is_at_work", gives(False), "second agent", 89, ("tasks retry",)
    ),
    "a claim beside an agent": Mutation(
        claims,
        "presence",
        SimpleNamespace(is_at_work=gives(False)),
        "second agent",
        2289,
        ("launcher", "tasks forget"),
    ),
    # The bare host.
    "a failure that finishes": Mutation(
        pending,
        "_failed",
        lambda end, _: end,
        "finished",
        249,
        ("expired login", *_BARE, "-on_finished"),
    ),
    "a verdict before the host's": Mutation(
        pending, "_has_moved_on", gives(True), "outcome", 195, (*_BARE, *_HOOK)
    ),
    "a verdict that waits for the host's end": Mutation(
        pending, "_has_moved_on", gives(False), "verdict", 90, _BARE
    ),
    "an idle waiter": Mutation(lifecycle.Lifecycle, "settle", gives(None), "verdict", 35, _BARE),
    "no word of an unknown outcome": Mutation(
        problems, "_unjudged", gives([]), "no alarm", 71, ("mute agents",)
    ),
    # An operator's commands.
    "a retry that waits its turn": Mutation(
        rows, "urgent", gives([]), "next", 290, ("tasks retry",)
    ),
    "a skip of undelivered work": Mutation(
        naming, "_is_meant", gives(True), "all", 703, ("tasks skip all", *_HOOK)
    ),
    "a retry of what was cancelled": Mutation(
        naming, "is_cancelled", gives(False), "all", 28, ("tasks retry all",)
    ),
    "a pause that only rounds heed": Mutation(
        claims.Steps, "_obstacle", unless_paused, "pause", 0, ("tasks pause",)
    ),
    "a pause with no end": Mutation(
        changes,
        "_OF_SCOPES",
        changes._OF_SCOPES | {"pause": for_ever},
        "progress",
        3,
        ("tasks pause",),
    ),
    "a resume that hides a dead host": Mutation(
        pausing, "_clear_alarms", resume_and(clear_the_marks), "no alarm", 38, ("tasks resume",)
    ),
    "a resume that retires automations": Mutation(
        pausing, "_clear_alarms", resume_and(retire), "retired", 12, ("tasks resume",)
    ),
}
