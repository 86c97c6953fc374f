"""The keys of a `settings.toml` that the host passes over in silence."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._base.rules import did_you_mean
from .._base.words import dotted
from .._triggers.policy import DESCRIPTIONS

# What the host reads in each table, where `*` is any name. A test asks the host about each.
READ = {
    "": "settings repositories agents plugins automations assistant environment",
    "settings": "max_active_tasks max_pending_tasks task_timeout_minutes workspace_dir "
    "state_db_path log_level otlp_endpoint polling",
    "settings.polling": "poll_interval_seconds batch_size cron_poll_interval_seconds",
    "repositories.*": "remote path setup_script",
    "agents": "defaults profiles",
    "agents.defaults": "profile timezone",
    "agents.profiles.*": "provider",
    "plugins.*": "type args tools",
    "automations.*": "trigger_type repository prompt profile checkout",
    "assistant": "agent model",
    "environment": "vars",
}
_HOMES = READ | {
    "automations.*": " ".join([READ["automations.*"], *DESCRIPTIONS]),
    "agents.profiles.*": "provider model agent effort permission_mode sandbox approval_mode "
    "auto_approve",
    "assistant": "",  # whoever writes `model` in another place means a profile's
}
_LIMITS = "max_active_tasks max_pending_tasks task_timeout_minutes poll_interval_seconds"
# The other keys of these tables are an agent's or an extension's, so only these are out of place.
_STRANGERS = {
    "agents.profiles.*": [*_LIMITS.split(), "batch_size", "checkout", *DESCRIPTIONS],
    "automations.*": [*_LIMITS.split(), "setup_script"],
}


def ignored_keys(settings: dict[str, Any]) -> Iterator[str]:
    """A sentence for each, which says where it belongs. No value is quoted."""
    for pattern, read in READ.items():
        for path, table in _tables(settings, pattern.split(".") if pattern else [], ()):
            for key in table:
                if key in _STRANGERS[pattern] if pattern in _STRANGERS else key not in read.split():
                    yield f"the host ignores {dotted((*path, key))}.{_advice(key, pattern)}"


def _tables(
    value: object, steps: list[str], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    if not isinstance(value, dict):
        return  # the host itself refuses that
    if not steps:
        yield path, value
        return
    for name, part in value.items():
        if steps[0] in (name, "*"):
            yield from _tables(part, steps[1:], (*path, name))


def _advice(key: str, pattern: str) -> str:
    if key in ("env", "vars", "environment") or (key.isupper() and pattern == "environment"):
        return " Variables for extensions go under [environment.vars]."
    if homes := [home for home, keys in _HOMES.items() if key in keys.split()]:
        places = (f"under [{home}]" if home else "to the top level" for home in homes)
        return f" Move it {' or '.join(places).replace('*', '<name>')}."
    if hint := did_you_mean(key, READ[pattern].split()):
        return hint
    return f" The keys that it reads there: {', '.join(READ[pattern].split())}."
