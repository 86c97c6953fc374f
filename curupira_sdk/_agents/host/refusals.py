"""Why a keyed automation may not start under this host. Each would lose work or money in silence,
and only the operator knows what was meant, so each names the line or the command that ends it."""

from __future__ import annotations

import sys

from ..._base.system.commands import quote_command
from ...errors import ValidationError
from ...framing import log
from ..readers import REPORT_A_COST, WRITE_KEYS
from . import clones, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from ..._triggers.policy import Policy
    from .entries import Entry
    from .facts import Host
    from .settings import Settings

_USE_THE_LAUNCHER = "start the host with `curupira-sdk host` in place of `curupira`"
if sys.platform == "win32":
    _USE_THE_LAUNCHER += ", under WSL"
_ALSO_LETS_IT_WRITE = {"allow_all_tools": "allow_tools"}


def check(host: Host, table: dict[str, Any], policy: Policy, more: Iterable[str] = ()) -> None:
    """For `trigger/validate`. Raises ValidationError with every reason, which a dry run only
    logs. `more` are the caller's own."""
    if host.fault:
        reasons = [f"{host.fault}, so a failed task could count as finished. Mend that."]
    else:
        reasons = [*_reasons(host, table, policy), *more]
    if reasons and host.dry_run:
        name = entry.name if (entry := host.automation(table)) else table.get("trigger_type")
        for reason in reasons:
            log(f'automation "{name}" will be refused when this is no dry run: {reason}')
    elif reasons:
        raise ValidationError("\n".join(reasons))


def _reasons(host: Host, table: dict[str, Any], policy: Policy) -> Iterator[str]:
    entry, settings = host.automation(table), host.settings()
    assert entry
    name, profile = settings.profile(table)
    provider = str(profile.get("provider"))
    program = "agent" if provider == "cursor" else provider
    lines = {line.split()[0]: line for line in WRITE_KEYS.get(program, ())}
    lacking = [
        key for key in lines if profile.keys().isdisjoint({key, _ALSO_LETS_IT_WRITE.get(key)})
    ]
    if lacking:
        yield (
            f"with the profile {name!r}, {provider} may be unable to change files, and would "
            f"still exit with 0. Add {' and '.join(f'`{lines[key]}`' for key in lacking)} to that "
            f"profile in {settings.path}. Any other value will do, if it is what you mean."
        )
    if policy.must_change and entry.shared:
        yield (
            'task_must_change cannot hold, since with checkout = "main" tasks share one folder. '
            "Remove one of the two lines."
        )
    caps_cost = policy.daily_cost is not None
    if caps_cost and program not in REPORT_A_COST:
        yield (
            f"task_daily_cost cannot hold, since {provider} reports no cost. Replace it with a "
            "number of tasks, as in `task_daily_limit = 20`."
        )
    elif caps_cost and not host.launched:
        yield (
            "task_daily_cost cannot hold, since only the launcher sees what an agent costs. "
            f"Replace it with `task_daily_limit = 20`, or {_USE_THE_LAUNCHER}."
        )
    if not host.launched:
        yield from _blind_spots(host, entry, provider)
    yield from _edited_remote(host, settings, entry)


def _blind_spots(host: Host, entry: Entry, provider: str) -> Iterator[str]:
    """Where the bare host's record cannot show a failure."""
    try:
        record.check(host.database)
    except record.Locked:
        pass  # each task's end reads it again
    except record.Unreadable as error:
        yield (
            f"{error}, so a failed task could count as finished. Move that file aside, or "
            f"{_USE_THE_LAUNCHER}."
        )
    if entry.shared and entry.hides_refusals:
        yield (
            f'{provider} exits with 0 when its model refuses it, and with checkout = "main" '
            f"nothing shows that. Remove that line, or {_USE_THE_LAUNCHER}. To count every exit "
            "with 0 as a success, add `task_must_change = false`."
        )


def _edited_remote(host: Host, settings: Settings, entry: Entry) -> Iterator[str]:
    repository, checkout = settings.repository(entry.repository), entry.checkout
    if "path" in repository:
        if host.runs_tasks:
            clones.expect(checkout)
        if not clones.was_expected(checkout):
            return
    remote = str(repository.get("remote"))
    if origin := clones.other_origin(checkout, remote):
        shown = remote if _without_login(remote) == remote else "THE-REMOTE"
        command = quote_command(["git", "-C", checkout, "remote", "set-url", "origin", shown])
        yield (
            f"the `remote` of the repository {entry.repository!r} is no longer the origin of the "
            f"host's clone, {_without_login(origin)}, where the work would still go. If the "
            f"repository has moved, run `{command}`. If it is another one, move {checkout} aside."
        )


def _without_login(url: str) -> str:
    """A token may stand in place of the user's name too."""
    scheme, _, rest = url.partition("://")
    login, at, _ = rest.partition("/")[0].rpartition("@")
    return f"{scheme}://{rest[len(login) + 1 :]}" if at and scheme.startswith("http") else url
