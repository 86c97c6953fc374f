"""Following a JSON Schema through a table of settings: what a value is, and what is secret.

Of references it follows only pointers, which are all that the SDK and pydantic write. The tools
meet any extension's schema, and pass it through `_host.references` first.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Path = tuple[str | int, ...]

_OTHER_ITEMS = ("items", "additionalItems", "unevaluatedItems")
_OTHER_PROPERTIES = ("additionalProperties", "unevaluatedProperties")


def schemas_at(root: Any, path: Path) -> list[dict[str, Any]]:
    """Every schema that may describe the value at `path`, through unions and local `$ref`s."""
    found = _alternatives(root, [root])
    for step in path:
        found = _step(root, found, step)
    return found


def replace_secrets(root: Any, table: Any, replace: Callable[[Path, Any], Any]) -> Any:
    """A copy of `table` with `replace(path, value)` in place of each secret. In a table,
    a key for which that is None is left out."""

    def walk(schemas: list[dict[str, Any]], value: Any, path: Path) -> Any:
        if value is None or not schemas:
            return value
        if any(schema.get("writeOnly") is True for schema in schemas):
            return replace(path, value)
        if isinstance(value, list):
            return [walk(_step(root, schemas, n), part, (*path, n)) for n, part in enumerate(value)]
        if isinstance(value, dict):
            parts = {k: walk(_step(root, schemas, k), v, (*path, k)) for k, v in value.items()}
            return {k: v for k, v in parts.items() if v is not None or value[k] is None}
        return value

    return walk(schemas_at(root, ()), table, ())


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    """For hiding a secret wherever else it turns up."""
    if isinstance(value, dict):
        return {name: map_strings(part, change) for name, part in value.items()}
    if isinstance(value, list):
        return [map_strings(part, change) for part in value]
    return change(value) if isinstance(value, str) else value


def _step(root: Any, schemas: list[dict[str, Any]], step: str | int) -> list[dict[str, Any]]:
    inner: list[Any] = []
    for schema in schemas:
        if isinstance(step, int):
            listed = _member(schema, "prefixItems", list) or _member(schema, "items", list)
            inner += listed[step : step + 1] or map(schema.get, _OTHER_ITEMS)
            inner.append(schema.get("contains"))
        elif step in _member(schema, "properties", dict):
            inner.append(schema["properties"][step])
        else:  # every pattern, matching or not: hiding too much is the safe mistake
            inner += _member(schema, "patternProperties", dict).values()
            inner += map(schema.get, _OTHER_PROPERTIES)
    return _alternatives(root, inner)


def _alternatives(root: Any, schemas: list[Any]) -> list[dict[str, Any]]:
    found: dict[int, dict[str, Any]] = {}
    while schemas:
        schema = schemas.pop()
        if not isinstance(schema, dict) or id(schema) in found:
            continue
        found[id(schema)] = schema
        for keyword in ("anyOf", "oneOf", "allOf"):
            schemas += _member(schema, keyword, list)
        for keyword in ("dependentSchemas", "dependencies"):
            schemas += _member(schema, keyword, dict).values()
        schemas += (schema.get("then"), schema.get("else"), _resolve(root, schema.get("$ref")))
    return list(found.values())


def _resolve(root: Any, reference: object) -> Any:
    """What a `#/...` reference points at, or None."""
    if not isinstance(reference, str):
        return None
    if "%" in reference:
        from urllib.parse import unquote

        reference = unquote(reference)
    if reference.partition("/")[0] != "#":
        return None
    for name in reference.split("/")[1:]:
        parts = {str(n): part for n, part in enumerate(root)} if isinstance(root, list) else root
        name = name.replace("~1", "/").replace("~0", "~")
        root = parts.get(name) if isinstance(parts, dict) else None
    return root


def _member(schema: dict[str, Any], keyword: str, kind: type) -> Any:
    """The schema comes from any extension, so a keyword may hold anything."""
    return schema[keyword] if isinstance(schema.get(keyword), kind) else kind()
