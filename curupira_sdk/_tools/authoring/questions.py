"""What only an extension made with this SDK can tell, through two methods of its own.

The host never sends them. Another extension may refuse them, ignore them, or die of them.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic takes no other before Python 3.12

from ..._base.rules import ABOUT, HIDDEN, KEY_KEY, SCOPE_KEY
from ..._host.automations import Automation
from ..._host.faults import HostError
from ..._host.plugins import Plugin
from ..._host.session import Session, host_session

_T = TypeVar("_T")
_PATIENCE = 2.0  # seconds; the answer needs no work


class About(TypedDict):
    key: list[str] | str | None  # the fields' names, or "a function"
    lock: list[str] | str | None
    scope: list[str] | None
    lease: float | None
    repeat_after: float | None
    timeout: float | None
    cursor: bool
    secrets: dict[str, str]  # each setting's environment variable
    task_keys: dict[str, str]  # each one's description


class _Hidden(TypedDict):
    hidden: dict[str, int]


def ask_about(plugin: Plugin, triggers: list[str], timeout: float) -> dict[str, About]:
    """By trigger. It has a process of its own, so that no other answer is lost with it."""
    found = {}
    with plugin.launcher(timeout) as start, suppress(HostError):
        process = start()
        with host_session(process, lambda _: None) as session:
            process.timeout = min(timeout, _PATIENCE)
            for name in triggers:
                if about := _ask(session, ABOUT, {"trigger_type": name}, About):
                    found[name] = about
    return found


def ask_hidden(session: Session, automation: Automation) -> dict[str, int] | None:
    """How many items this process's polls have hidden so far, by reason. Only the process that
    polled can say, so it is asked only where a `task_*` key shows that it is this SDK's."""
    properties = isinstance(automation.schema, dict) and automation.schema.get("properties")
    has_own_key = isinstance(properties, dict) and SCOPE_KEY in properties
    if not has_own_key and KEY_KEY not in automation.sent:
        return None
    answer = _ask(session, HIDDEN, None, _Hidden)
    return answer["hidden"] if answer else None


def _ask(session: Session, method: str, params: Any, shape: type[_T]) -> _T | None:
    try:
        return TypeAdapter(shape).validate_python(session.send(method, params).result)
    except ValidationError:
        return None
