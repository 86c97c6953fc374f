"""Following the references in any extension's schema: pointers, anchors and ids.

Nothing is fetched, so a reference to another document leads nowhere.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

# The host never reads a schema, so any keyword may hold anything.
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


def linked(schema: Any, unknown: Any = None) -> Any:
    """A copy in which each reference has become a member of `allOf`, for `_base.schemas` to walk.
    It may have cycles. `unknown` stands in for what cannot be found."""
    schema = deepcopy(schema)
    for holder, keyword, target in list(_references(schema)):
        others = holder.get("allOf")
        found = unknown if target is None else target
        holder["allOf"] = [*(others if isinstance(others, list) else ()), found]
        del holder[keyword]
    return schema


def dangling(schema: Any) -> list[str]:
    """The references into the schema itself that point at nothing."""
    lost = (holder[keyword] for holder, keyword, target in _references(schema) if target is None)
    return [reference for reference in lost if reference.startswith("#")]


def _references(root: Any) -> Iterator[tuple[dict[str, Any], str, Any]]:
    """Each subschema that refers to another, the keyword with which, and that other or None."""
    if not isinstance(root, dict):
        return
    dialect = _dialect(root)
    pending: list[tuple[Any, Any]] = []
    with suppress(*_MALFORMED):
        pending.append((root, Registry().resolver_with_root(dialect.create_resource(root))))
    seen = set()
    while pending:
        schema, resolver = pending.pop()
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(schema.get(keyword), str):
                try:
                    found = resolver.lookup(schema[keyword])
                except (Unresolvable, *_MALFORMED):
                    yield schema, keyword, None
                else:
                    pending.append((found.contents, found.resolver))
                    yield schema, keyword, found.contents
        with suppress(*_MALFORMED):
            for part in dialect.subresources_of(schema):
                pending.append((part, resolver.in_subresource(dialect.create_resource(part))))


def _dialect(root: dict[str, Any]) -> Specification[Any]:
    name = root.get("$schema")
    return specification_with(name, DRAFT202012) if isinstance(name, str) else DRAFT202012
