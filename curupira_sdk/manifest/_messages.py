"""The model's errors in TOML's words, each with its fix."""

from __future__ import annotations

from typing import Any, get_args

from .._base import toml_text as write
from .._base.rules import did_you_mean
from .._base.words import KeyPath, kind_of
from .._toml.read import explain_type
from ._model import LAUNCHES, model_of

_NO_AGENTS = "extensions cannot provide agents, which are built into the host."
_BAD_VALUES = {
    "manifest_version": "the host reads only version 1. Write manifest_version = 1.",
    "protocol_version": "the host speaks only version 2. Write protocol_version = 2.",
    "name": "use 1 to 255 letters (A-Z, a-z), digits, underscores and hyphens.",
    "trigger_types": 'list at least one trigger, as in trigger_types = ["tickets"].',
    "agent_providers": f"{_NO_AGENTS} Remove this key.",
}
_SLASH = (
    'has a "/". The host would install it, and then fail every `plugins` command until its '
    "folder is deleted by hand. Give the local name alone: the host adds the alias."
)


def explain(fault: Any, document: dict[str, Any]) -> tuple[KeyPath, str]:
    path: KeyPath = fault["loc"]
    if path[0] == "launch":
        path = path[:1] + path[2:]  # pydantic puts the launcher's name in between
    kind, value = fault["type"], fault["input"]
    if kind.startswith("union_tag") and not isinstance(value, dict):
        return path, f"is {kind_of(value)}. Write a table."
    if kind == "union_tag_not_found":
        return (*path, "type"), f"is missing. Add it, as {_either(list(LAUNCHES))}."
    if kind == "union_tag_invalid":
        return (*path, "type"), _wrong_choice(value["type"], list(LAUNCHES))
    if kind == "missing":
        return path, _missing(path, document)
    if kind == "literal_error":
        if (path, value) == (("kind",), "agent"):
            return path, f'{_NO_AGENTS} Write "trigger".'
        return path, _wrong_choice(value, list(get_args(_field(path, document).annotation)))
    if kind.endswith("_type") or path[0] not in _BAD_VALUES:
        return path, explain_type(fault)
    return path, _SLASH if len(path) > 1 else _BAD_VALUES[str(path[0])]


def _field(path: KeyPath, document: dict[str, Any]) -> Any:
    model = model_of(str(path[0]) if len(path) > 1 else "", document)
    assert model is not None
    return model.model_fields[str(path[-1])]


def _missing(path: KeyPath, document: dict[str, Any]) -> str:
    if path == ("launch",):
        if "plugins" in document:
            return (
                "is missing. [plugins.x] is a table of the host's settings.toml; a manifest "
                "has [launch], with type, package and executable."
            )
        return "is missing. Add a [launch] table with type, package and executable."
    example = write.value(_field(path, document).examples[0])
    place = f"under [{path[0]}]" if len(path) > 1 else "above the first [table]"
    return f"is missing. Add it {place}, as in {path[-1]} = {example}."


def _wrong_choice(value: object, choices: list[str]) -> str:
    if not isinstance(value, str):
        return f"is {kind_of(value)}. Write {_either(choices)}."
    hint = did_you_mean(value, choices)
    return f"the host does not know {write.value(value[:80])}.{hint} Write {_either(choices)}."


def _either(choices: list[str]) -> str:
    *others, last = map(write.value, choices)
    return f"{', '.join(others)} or {last}"
