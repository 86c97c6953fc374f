"""The host above this process: how it was started, its settings, and its own verdict on an agent.

Only the search is here, since every keyed round makes it.
"""

from __future__ import annotations

import os

from ..._base.system.processes import ancestors, is_alive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .entries import Entry as Entry
    from .facts import Host as Host

__all__ = ["MODEL_VARIABLE", "current", "is_alive", "must_go_on"]

# Set by `FakeHost`, `try` and the harness. An agent that runs them has a host above it.
MODEL_VARIABLE = "_CURUPIRA_SDK_MODEL"


def current(table: dict[str, Any] | None = None) -> Host | None:
    """The host that started this process, or None if none is found.

    Given an automation's table, this reads the settings if no process has kept the facts. A host
    that has no such automation is not ours: it has started an agent, which is running our tests.
    """
    for pid, token, name in () if os.environ.get(MODEL_VARIABLE) else ancestors():
        if name.lower().startswith("curu"):  # `curu` too, and a download's longer name
            from . import facts

            if host := facts.kept(token):
                return host if table is None or host.automation(table) else None
            if host := facts.look(pid, token, table):
                return host if table is not None and (host.fault or host.automations) else None
    return None


def must_go_on(table: dict[str, Any]) -> bool:
    """Whether a poll must keep its error from the host, which would stop and kill its agents."""
    host = current(table)
    return host is not None and (not host.finite or host.has_a_task())
