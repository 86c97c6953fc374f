"""Small rules that the serving path and the tools must agree on."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from datetime import timedelta

PROTOCOL_VERSION = 2
HOST_VERSION = "0.4.0"  # the one that the tests run
MANIFEST_FLAG = "--curupira-print-manifest"
MANIFEST_FILE = "curupira-extension.toml"
NAME_CHARACTERS = "A-Za-z0-9_-"  # of extensions, aliases and automations
CORE_KEYS = frozenset({"trigger_type", "repository", "prompt", "profile", "checkout"})
HOST_FIELDS = ("automation", "repository")
TOML_DATE = "$__toml_private_datetime"  # the only key of the table that wraps a TOML date
DEFAULT_TIMEOUT = 30.0  # of our tools, for one reply; the host has none

TYPE_WORDS: dict[type, str] = {
    bool: "a boolean",  # before int, of which it is a kind
    str: "a string",
    int: "an integer",
    float: "a float",
    type(None): "null",
    list: "an array",
    dict: "a table",
}

# Codes of error replies. The host only prints them.
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
WRONG_VERSION, FAILED, UNKNOWN_TRIGGER = -32001, -32002, -32003
# An extension whose client has this name may answer a poll with this code, to end only the round.
WRAP_CLIENT, RETRY_LATER = "curupira-sdk-wrap", -32029
SKIP, WORK_FAILED = -32030, -32031  # with RETRY_LATER, what a hook behind `wrap` may ask for
ATTEMPT_VARIABLE = "CURUPIRA_SDK_ATTEMPT"  # the attempt as JSON, for such a hook's process

# Methods that the SDK calls on itself. No host sends them.
ABOUT, HIDDEN, RETRY_FINISHED = "sdk/about", "sdk/hidden", "sdk/retryFinished"

TASK_PAIR = "_task"  # what the SDK adds to an item, for its hooks to read
DEFAULTS_KEY = "_defaults"  # added by `validate`: the settings that the user did not write
POLICY_PREFIX = "task_"  # of the keys with which an operator sets a policy of delivery
SCOPE_KEY, KEY_KEY = "task_scope", "task_key"
LIFT_A_WAIT = "`curupira-sdk tasks resume` ends the wait."
STATE_VARIABLE = "CURUPIRA_SDK_STATE"
NOTES_VARIABLE = "_CURUPIRA_SDK_NOTES"  # set where agents' outcomes are noted: their folder
RUN_VARIABLE = "_CURUPIRA_SDK_RUN"  # set with it: the folder of this run of the host
CLOCK_VARIABLE = "_CURUPIRA_SDK_CLOCK"  # seconds to add to the time; only FakeHost sets it


def key_fault(key: str) -> str | None:
    """Why the host refuses an item with this key, in the host's words."""
    if key in HOST_FIELDS:
        return "collides with a host template variable"
    if not key or "}" in key or "${" in key:
        return "cannot be used as a template placeholder"
    return None


def fields_in_prompt(table: object) -> set[str]:
    """The `${name}`s of an automation's prompt that its items must fill."""
    prompt = table.get("prompt") if isinstance(table, dict) else None
    parts = (part.partition("}") for part in str(prompt).split("${")[1:])
    return {name for name, end, _ in parts if name and end and "\n" not in name} - {*HOST_FIELDS}


def branch_fault(trigger: str, alias: str = "x") -> str | None:
    """Why git refuses the host's branch for a task, which ends in `<alias>-<trigger>-<hash>`."""
    if len(f"{alias}-{trigger}-.lock".encode(errors="replace")) + 64 > 255:
        return "it is too long for a file name"
    refused = [*" :~^*?[\\\x7f", "..", "@{", *map(chr, range(32))]
    return next((f"it has {part!r}" for part in refused if part in trigger), None)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no choice is close."""
    from difflib import get_close_matches

    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word[:200].casefold(), folded, n=1)
    return f' Did you mean "{folded[close[0]]}"?' if close else ""


def is_finite(number: float) -> bool:
    """As `math.isfinite`, whose module is a shared library that a round need not load."""
    return abs(number) < float("inf")


def fits_the_host(number: int) -> bool:
    """The host reads an integer beyond 64 bits as a float."""
    return -(2**63) <= number < 2**64


def to_seconds(duration: float | timedelta) -> float:
    seconds = duration.total_seconds() if hasattr(duration, "total_seconds") else float(duration)
    if not is_finite(seconds):
        raise ValueError(f"a duration must be finite, not {duration!r}")
    return seconds


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which the host cannot parse, with U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def names_a_server(named: str) -> bool:
    """A mistyped URL or libpq's other form too: a folder of that name would show its password."""
    marks = ("://", "password=", "dbname=")
    return named.startswith(("postgres:", "postgresql:")) or any(mark in named for mark in marks)


def state_folder() -> str:
    """Where SQLite's file and the pauses go. Pauses stay here beside a PostgreSQL ledger too."""
    named = os.environ.get(STATE_VARIABLE)
    if named and not names_a_server(named):
        return os.path.expanduser(named)
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        base = "~/Library/Application Support"
    else:
        base = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return os.path.join(os.path.expanduser(base), "curupira-sdk")


def pause_folder(extension: str, trigger: str) -> str:
    name = "".join(c if c.isalnum() else "-" for c in f"{extension[:50]}-{trigger[:50]}")
    return os.path.join(state_folder(), "pauses", name)
