"""Shapes of the settings that pydantic loads: its models, and its own types."""

from __future__ import annotations

from typing import Any

import pydantic

from .._base.codec import encode
from .._base.redaction import remember
from .._base.rules import did_you_mean, is_finite
from .._base.schemas import replace_secrets, schemas_at
from .annotations import is_model
from .home import expand_all, expand_text
from .shapes import KINDS, Invalid, Shape

_PATH_FORMATS = ("path", "file-path", "directory-path")


def pydantic_shape(annotation: Any, definitions: dict[str, Any]) -> Shape:
    """Adds the type's own definitions to `definitions`."""
    adapter: Any = pydantic.TypeAdapter(annotation)
    prefix = ""
    while True:  # until none of its definitions has the name of a different one
        schema = adapter.json_schema(ref_template=f"#/$defs/{prefix}{{model}}")
        own = {prefix + name: part for name, part in schema.pop("$defs", {}).items()}
        if all(definitions.get(name, part) == part for name, part in own.items()):
            break
        prefix += "_"
    definitions.update(own)
    _drop_unsafe_defaults([schema, own])
    whole = schema | {"$defs": own}

    def load(value: Any) -> Any:
        try:
            # Before, for validators that look at the disk; after, for defaults.
            return expand_all(adapter.validate_json(encode(_expand_paths(whole, value, ()))))
        except pydantic.ValidationError as error:
            # A validator's own message may quote the value that it refuses.
            replace_secrets(whole, value, lambda _, secret: remember(secret))
            raise Invalid([_problem(whole, fault) for fault in error.errors()]) from None

    expects = "a table" if is_model(annotation) else "a value that pydantic accepts"
    return Shape(expects, KINDS, schema, load)


def _expand_paths(schema: Any, value: Any, path: tuple[str | int, ...]) -> Any:
    if isinstance(value, list):
        return [_expand_paths(schema, part, (*path, n)) for n, part in enumerate(value)]
    if isinstance(value, dict):
        return {name: _expand_paths(schema, part, (*path, name)) for name, part in value.items()}
    if isinstance(value, str) and "~" in value:
        texts = [one for one in schemas_at(schema, path) if one.get("type") == "string"]
        if texts and all(one.get("format") in _PATH_FORMATS for one in texts):
            return expand_text(value)
    return value


def _problem(schema: Any, fault: Any) -> tuple[tuple[str | int, ...], str]:
    hint = ""
    if fault["type"] == "extra_forbidden":
        parents = schemas_at(schema, fault["loc"][:-1])
        known = [name for parent in parents for name in parent.get("properties", ())]
        hint = did_you_mean(str(fault["loc"][-1]), known)
    return fault["loc"], f"{fault['msg'].rstrip('.')}.{hint}"


def _drop_unsafe_defaults(root: Any) -> None:
    """Pydantic writes a secret's default into the schema, and `inf`, which is not JSON."""
    for node in _tables_in(root):
        secret = (part.get("writeOnly") is True for part in _tables_in(node))
        if isinstance(node.get("default"), (str, float)) and any(secret):
            del node["default"]
        for name in [k for k, v in node.items() if isinstance(v, float) and not is_finite(v)]:
            del node[name]


def _tables_in(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, dict):
        return [value, *_tables_in(list(value.values()))]
    if isinstance(value, list):
        return [table for part in value for table in _tables_in(part)]
    return []
