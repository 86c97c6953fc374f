"""Keeping the values of `writeOnly` settings out of a recording."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._base.identity import as_values
from .._base.rules import CORE_KEYS, DEFAULTS_KEY
from .._base.schemas import map_strings, replace_secrets
from .._host.references import linked
from ._recording import Entry

MARKER = re.compile(r"<masked:([^<>]+)>")
_TABLES = ("configuration", "automation")
_SECRET = {"writeOnly": True}  # the schema to assume where there is none to read
_SHORTEST = 4  # a shorter secret is masked where it is a setting, but not looked for elsewhere


class Masker:
    """One process's view. Only one process is sent the schema, and a hook's never sees the
    settings, so each learns what to hide from the entries of those before it."""

    def __init__(self, earlier: Iterable[Entry] = ()) -> None:
        self._schemas: dict[str, Any] = {}
        self._echoes: dict[tuple[str, str], Any] = {}  # a key that has held a secret, masked
        self.secrets: dict[str, str] = {}  # each value's marker
        for entry in earlier:
            self.learn(str(entry.get("trigger")), entry.get("message"))

    def learn(self, trigger: str, message: Any) -> None:
        """Take note of a reply that has been masked."""
        result = message.get("result") if isinstance(message, dict) else None
        if not isinstance(result, dict):
            return
        if "schema" in result:
            self._schemas[trigger] = linked(result["schema"], unknown=_SECRET)
        table = result.get("configuration")
        for key, value in (table if isinstance(table, dict) else _pairs(result)).items():
            if _is_masked(value):
                self._echoes[trigger, key] = value

    def mask(self, trigger: str, message: Any) -> Any:
        if not isinstance(message, dict):
            return message
        message = dict(message)
        for member in ("params", "result"):
            if isinstance(body := message.get(member), dict):
                message[member] = body = dict(body)
                for name in _TABLES:
                    if isinstance(body.get(name), dict):
                        body[name] = self._mask_table(trigger, body[name], name == "automation")
                if member == "params" and (pairs := _pairs(body)):
                    masked = ((k, self._echoes.get((trigger, k), v)) for k, v in pairs.items())
                    body["values"] = as_values(masked)
        return map_strings(message, self._mask_text)

    def _mask_table(self, trigger: str, table: dict[str, Any], is_returned: bool) -> Any:
        schema = self._schemas.get(trigger)
        if trigger not in self._schemas:  # recording began late: anything may be a secret
            open_keys: Mapping[str, Any] = {name: {} for name in (*CORE_KEYS, DEFAULTS_KEY)}
            schema = {"properties": open_keys, "additionalProperties": _SECRET}
        masked = replace_secrets(schema, table, self._marker)
        for key, value in masked.items():
            echo = self._echoes.get((trigger, key)) if is_returned else None
            if echo is not None and not _is_masked(value):
                masked[key] = echo
        return masked

    def _marker(self, path: tuple[str | int, ...], secret: Any) -> Any:
        if isinstance(secret, (dict, list)):
            steps = secret.items() if isinstance(secret, dict) else enumerate(secret)
            parts = {step: self._marker((*path, step), part) for step, part in steps}
            return parts if isinstance(secret, dict) else list(parts.values())
        name = ".".join(map(str, path))
        if not isinstance(secret, str):
            return f"<masked:{name}:toml>"
        if len(secret) >= _SHORTEST:
            self.secrets.setdefault(secret, f"<masked:{name}>")
        return f"<masked:{name}>"

    def _mask_text(self, text: str) -> str:
        if not self.secrets:
            return text
        longest_first = map(re.escape, sorted(self.secrets, key=len, reverse=True))
        pattern = "|".join([MARKER.pattern, *longest_first])
        return re.sub(pattern, lambda found: self.secrets.get(found[0], found[0]), text)


def _is_masked(value: Any) -> bool:
    """Whether it has a marker, at any depth."""
    if isinstance(value, (dict, list)):
        return any(map(_is_masked, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and MARKER.search(value) is not None


def _pairs(body: dict[str, Any]) -> dict[str, Any]:
    listed = body.get("values")
    pairs = listed if isinstance(listed, list) else []
    return {str(pair.get("key")): pair.get("value") for pair in pairs if isinstance(pair, dict)}
