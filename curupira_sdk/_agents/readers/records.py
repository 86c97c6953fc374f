"""What a conversation has used so far, or why its last message ended, by the agent's own files.

These records are the agents' private affair and may change. So each function gives None where it
does not find what it expects, and the agent's output then stands.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress

from .facts import Used, at, number, sum_of, text
from .lines import event_in

_FAMILY = """
    WITH RECURSIVE family(id) AS (
        SELECT id FROM {table} WHERE id = ?
        UNION SELECT child.id FROM {table} child JOIN family ON child.parent_id = family.id
    )
    SELECT
        sum(tokens_input + tokens_output + tokens_reasoning
            + tokens_cache_read + tokens_cache_write),
        sum(cost),
        max(tokens_output > 0 AND cost = 0)
    FROM {table} WHERE id IN family
"""


def opencode(session: str, environ: Mapping[str, str], name: str = "opencode") -> Used | None:
    """Its output leaves out the subagents, each of which has a session below this one."""
    data = environ.get("XDG_DATA_HOME") or f"{environ.get('HOME')}/.local/share"
    path = os.path.join(data, name, environ.get(f"{name.upper()}_DB") or f"{name}.db")
    if not os.path.isfile(path):
        return None
    import sqlite3
    from pathlib import Path

    address = f"{Path(path).absolute().as_uri()}?mode=ro"
    for table in ("session_v2", "session"):  # OpenCode 2 leaves the older table behind
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, 1, uri=True)) as database:
            rows = database.execute(_FAMILY.format(table=table), [session])
            tokens, cost, unpriced = rows.fetchone()
            if tokens is not None:
                # OpenCode 1 also asks a model for a title, and keeps no record of that.
                lacks_a_title = (name, table) == ("opencode", "session")
                return Used(number(tokens), number(cost), partial=bool(unpriced) or lacks_a_title)
    return None


def kilo(session: str, environ: Mapping[str, str]) -> Used | None:
    return opencode(session, environ, "kilo")


def codex(session: str, environ: Mapping[str, str]) -> Used | None:
    """Its output has only the whole conversation's tokens, and those only if it succeeds."""
    home = environ.get("CODEX_HOME") or f"{environ.get('HOME')}/.codex"
    if not (path := _only(home, "sessions/*/*/*/rollout-*-{}.jsonl", session)):
        return None
    tokens = 0.0
    for event in _events(path, b'"total_token_usage"'):
        usage = at(event, "payload", "info", "total_token_usage")
        tokens = sum_of(usage, "input_tokens", "output_tokens") or tokens
    return Used(tokens)


def copilot_ending(session: str, environ: Mapping[str, str]) -> str | None:
    """Its output is the same for a last message that was cut off as for one that is whole."""
    home = environ.get("COPILOT_HOME") or f"{environ.get('HOME')}/.copilot"
    reason = None
    for event in _events(f"{home}/session-state/{session}/events.jsonl", b'"finishReason"'):
        usage = at(event, "data", "usage")
        if at(usage, "interactionType") in ("conversation-user", "conversation-agent"):
            reason = text(usage, "finishReason")
    return reason


def gemini_ending(session: str, environ: Mapping[str, str]) -> str | None:
    """Its output is the same when the model answers a tool with nothing as when it is never asked.
    It records no reason, so that is the only ending which this can tell."""
    home = environ.get("GEMINI_CLI_HOME") or environ.get("HOME", "")
    if not (path := _only(home, ".gemini/tmp/*/chats/session-*-{}.jsonl", session[:8])):
        return None
    last = None
    for event in _events(path, b'"type":"gemini"'):
        last = event
    return "stop" if at(last, "content") == [] and at(last, "tokens") else None


def _only(folder: str, pattern: str, session: str) -> str | None:
    from glob import escape, glob

    paths = glob(os.path.join(escape(folder), pattern.format(escape(session))))
    return paths[0] if len(paths) == 1 else None


def _events(path: str, holding: bytes) -> Iterator[object]:
    with open(path, "rb") as record:
        yield from (event_in(line) for line in record if holding in line)
