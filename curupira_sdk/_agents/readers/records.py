"""What a conversation has used so far, by the record that its agent keeps on disk.

These records are the agents' private affair and may change. So each function gives None where it
does not find what it expects, and the figures in the agent's output then stand.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import closing, suppress

from .facts import Used, at, number, sum_of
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
                return Used(number(tokens), number(cost), partial=bool(unpriced))
    return None


def kilo(session: str, environ: Mapping[str, str]) -> Used | None:
    return opencode(session, environ, "kilo")


def codex(session: str, environ: Mapping[str, str]) -> Used | None:
    """Its output has only the whole conversation's tokens, and those only if it succeeds."""
    from glob import escape, glob

    home = environ.get("CODEX_HOME") or f"{environ.get('HOME')}/.codex"
    paths = glob(f"{escape(home)}/sessions/*/*/*/rollout-*-{escape(session)}.jsonl")
    if len(paths) != 1:
        return None
    tokens = 0.0
    with open(paths[0], "rb") as record:
        for line in record:
            if b'"total_token_usage"' in line:
                usage = at(event_in(line), "payload", "info", "total_token_usage")
                tokens = sum_of(usage, "input_tokens", "output_tokens") or tokens
    return Used(tokens)
