"""Keeping secrets out of a recording, so that a replay can put them back.

A setting becomes `<masked:PATH>`, and a variable of the environment `<masked:$NAME>`. A secret in
another spelling, such as base64, is only blanked.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._base.identity import as_values
from .._base.masking import as_bytes, passwords_in
from .._base.redaction import MASK, redact, remember, remember_variables
from .._base.rules import CORE_KEYS, DEFAULTS_KEY
from .._base.schemas import map_strings, replace_secrets
from .._base.secrecy import pattern
from .._host.references import linked
from ._recording import Entry

MARKER = re.compile(r"<masked:([^<>]+)>")
_HIDDEN = re.compile(rf"<masked:[^<>]+>|{re.escape(MASK)}")
_TABLES = ("configuration", "automation")
_SECRET = {"writeOnly": True}  # the schema to assume where there is none to read


class Masker:
    """One process's view. Only one process is sent the schema, and a hook's never sees the
    settings, so each learns what to hide from the entries of those before it."""

    def __init__(self, earlier: Iterable[Entry] = ()) -> None:
        self._schemas: dict[str, Any] = {}
        self._echoes: dict[tuple[str, str], list[Any]] = {}  # each key's values, as saved
        self.secrets: dict[str, str] = {}  # each value's marker
        self.greeted(b"")
        for entry in earlier:
            self.learn(str(entry.get("trigger")), entry.get("message"))

    def greeted(self, reply: bytes) -> None:
        """The reply to `initialize` names the variables that the extension reads as secrets."""
        for name, value in remember_variables(os.environ, reply).items():
            self.secrets.setdefault(value.strip() or value, f"<masked:${name}>")

    def learn(self, trigger: str, message: Any) -> None:
        """Take note of a reply that has been masked."""
        result = message.get("result") if isinstance(message, dict) else None
        if not isinstance(result, dict):
            return
        if "schema" in result:
            self._schemas[trigger] = linked(result["schema"], unknown=_SECRET)
        table = result.get("configuration")
        for key, value in (table if isinstance(table, dict) else _pairs(result)).items():
            self._echoes.setdefault((trigger, key), []).append(value)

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
                    masked = ((k, self._echo(trigger, k, v)) for k, v in pairs.items())
                    body["values"] = as_values(masked)
        return map_strings(message, self._mask_text)

    def _mask_table(self, trigger: str, table: dict[str, Any], is_returned: bool) -> Any:
        schema = self._schemas.get(trigger)
        if trigger not in self._schemas:  # recording began late: anything may be a secret
            open_keys: Mapping[str, Any] = {name: {} for name in (*CORE_KEYS, DEFAULTS_KEY)}
            schema = {"properties": open_keys, "additionalProperties": _SECRET}
        masked = self._mask_logins((), replace_secrets(schema, table, self._marker))
        for key, value in masked.items():
            if is_returned and not _is_masked(value):
                masked[key] = self._echo(trigger, key, value)
        return masked

    def _echo(self, trigger: str, key: str, value: Any) -> Any:
        """The host sends back what it was given, which an earlier process has masked."""
        echoes = self._echoes.get((trigger, key), [])
        if value in echoes:
            return value
        echoes = list(filter(_is_masked, echoes))
        if not isinstance(value, str):
            return echoes[-1] if echoes else value
        fitting = (one for one in echoes if isinstance(one, str) and _fits(one, value))
        return max(fitting, key=lambda one: len(_HIDDEN.sub("", one)), default=value)

    def _mask_logins(self, path: tuple[str | int, ...], value: Any) -> Any:
        """A setting that is no secret may be a URL with a password."""
        if isinstance(value, dict):
            return {name: self._mask_logins((*path, name), part) for name, part in value.items()}
        if isinstance(value, list):
            return [self._mask_logins((*path, n), part) for n, part in enumerate(value)]
        if isinstance(value, str) and (found := list(passwords_in(raw := as_bytes(value)))):
            start, end = found[0]
            marker = self._marker((*path, "password"), raw[start:end].decode(errors="replace"))
            return (raw[:start] + marker.encode() + raw[end:]).decode(errors="replace")
        return value

    def _marker(self, path: tuple[str | int, ...], secret: Any) -> Any:
        if isinstance(secret, (dict, list)):
            steps = secret.items() if isinstance(secret, dict) else enumerate(secret)
            parts = {step: self._marker((*path, step), part) for step, part in steps}
            return parts if isinstance(secret, dict) else list(parts.values())
        name = ".".join(map(str, path))
        if not isinstance(secret, str):
            return f"<masked:{name}:toml>"
        if secret:
            remember(secret)
            self.secrets.setdefault(secret, f"<masked:{name}>")
        return f"<masked:{name}>"

    def _mask_text(self, text: str) -> str:
        longest_first = map(pattern, sorted(self.secrets, key=len, reverse=True))
        known = "|".join([MARKER.pattern, *longest_first])
        parts = MARKER.split(
            re.sub(known, lambda found: self.secrets.get(found[0], found[0]), text)
        )
        return "".join(
            f"<masked:{part}>" if odd % 2 else redact(part, even_plain=False)
            for odd, part in enumerate(parts)
        )


def _is_masked(value: Any) -> bool:
    """At any depth."""
    if isinstance(value, (dict, list)):
        return any(map(_is_masked, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and _HIDDEN.search(value) is not None


def _fits(masked: str, text: str) -> bool:
    """Whether masking `text` may have given that."""
    first, *middle, last = _HIDDEN.split(masked)
    at = len(first)
    for part in middle:
        if (found := text.find(part, at)) < 0:
            return False
        at = found + len(part)
    return text.startswith(first) and text.endswith(last, at)


def _pairs(body: dict[str, Any]) -> dict[str, Any]:
    listed = body.get("values")
    pairs = listed if isinstance(listed, list) else []
    return {str(pair.get("key")): pair.get("value") for pair in pairs if isinstance(pair, dict)}
