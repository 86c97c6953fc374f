"""Faults that are put into the SDK, to show that each rule of the simulation can fail."""

from dataclasses import dataclass

from curupira_sdk._agents import notes
from curupira_sdk._ledger import history, queue, rows
from curupira_sdk._rounds import claims, intake, recovery, scoping
from curupira_sdk._rules import admission, automations, breaker, endings, problems, transitions
from curupira_sdk._tools.operating import why


@dataclass
class Mutation:
    owner: object
    member: str
    broken: object
    rule: str  # that must then fail
    traits: tuple = ()  # of the seeds that are worth trying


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


def accept_anyway(row, now, attempt, *_, **__):
    return endings.notified(row, now, attempt)


def a_slip(*_):
    raise TypeError("a slip that the SDK catches, and only logs")


def always_failing(facts, source=problems._source):
    for known in facts.known:
        known.failing = True
    return source(facts)


_HOOK = ("on_finished",)

MUTATIONS = {
    "a logged exception": Mutation(claims.Steps, "after_hook", a_slip, "exception", _HOOK),
    "a short lease": Mutation(transitions, "claim", claim_briefly, "repeat", ("kill host",)),
    "a claim of any attempt": Mutation(
        transitions, "claim", claim_any_attempt, "attempt", ("slow checkout",)
    ),
    "nothing is owed": Mutation(rows, "live", gives([]), "progress", ("hiding hooks", "kill")),
    "a retry too many": Mutation(endings, "finish", finish_with(1), "repeat", ("expired login",)),
    "no retries": Mutation(
        endings, "finish", finish_with(-9), "progress", ("task_retries", "expired login")
    ),
    "no breaker": Mutation(breaker.Breaker, "waits", gives(False), "breaker", ("usage limit",)),
    "a second trial": Mutation(
        admission, "_trial", trial_only_while_on_offer, "trial", ("usage limit",)
    ),
    "no lock": Mutation(admission, "_lock", gives(None), "lock", ("lock",)),
    "a lock that an operator frees": Mutation(history, "with_lock", gives([]), "lock", ("lock",)),
    "no daily limit": Mutation(
        history, "of_the_day", gives([]), "daily limit", ("task_daily_limit",)
    ),
    "no daily cost": Mutation(
        admission, "_daily_cost", gives(None), "daily cost", ("task_daily_cost", "launcher")
    ),
    "a leaking queue": Mutation(queue, "add", queue_all_but_one, "progress", ("cursor",)),
    "no backlog": Mutation(intake.Intake, "_skip", gives(None), "backlog", ("task_backlog",)),
    "silent edits": Mutation(scoping, "announce", gives(None), "silence", ("edit",)),
    "an heir with any prompt": Mutation(
        automations, "_tells_the_same", gives(True), "prompt", ("edit",)
    ),
    "one try of a hook": Mutation(recovery, "_notify_again", gives(None), "progress", _HOOK),
    "a guessed outcome": Mutation(
        notes, "read", gives(notes.Note("succeeded", 0)), "outcome", ("expired login", *_HOOK)
    ),
    "no task_must_change": Mutation(
        endings, "judged", lambda ending, *_, **__: ending, "outcome", ("idle agents", *_HOOK)
    ),
    "a refusal is a failure": Mutation(endings, "_DEAR_REFUSALS", 0, "progress", ("usage limit",)),
    "no refusal is a failure": Mutation(endings, "_DEAR_REFUSALS", 99, "repeat", ("usage limit",)),
    "no Skip": Mutation(transitions, "skip_claim", gives(None), "skip", ("hook skips",)),
    "no Failed": Mutation(endings, "reject", accept_anyway, "progress", ("broken check",)),
    "a cancel that the hook takes for a success": Mutation(
        endings,
        "cancelled",
        lambda ending: endings.UNKNOWN | ending | {"cancelled": True, "then": "skipped"},
        "cancel",
        ("tasks cancel", *_HOOK),
    ),
    "endless deaths": Mutation(transitions, "MOST_DEATHS", 99, "deaths", ("killer item",)),
    "no turns after a death": Mutation(admission, "_turn", gives(None), "deaths", ("killer item",)),
    "a why with rules of its own": Mutation(
        why, "_held", held_by_its_state_alone, "why", ("tasks why",)
    ),
    "no word of failed clones": Mutation(
        problems, "_nothing_starts", gives([]), "no alarm", ("siege",)
    ),
    "no word of undelivered work": Mutation(
        problems, "_undelivered", gives([]), "no alarm", ("siege",)
    ),
    "no word of a stranded task": Mutation(problems, "_stranded", gives([]), "progress", ("edit",)),
    "a false alarm": Mutation(
        problems, "_source", always_failing, "false alarm", ("fair weather",)
    ),
}
