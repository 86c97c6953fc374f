"""An item as a hook gets it, rebuilt from the text that the host carried."""

from __future__ import annotations

from .._base.codec import decode
from .annotations import declared_fields, item_type
from .dumping import clean, plain
from .shapes import Compiler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    from .annotations import Namespace

    Declared = tuple[Any, Namespace]  # an annotation, and the names that it may use


def hints_for(
    item: Any, fields: Mapping[Any, Any], texts: Mapping[str, str], declared: Declared
) -> dict[str, Any]:
    """What `restore` needs besides the texts. `json` names the fields whose text is JSON,
    since "null" and "7" could be either."""
    plain_text = {clean(plain(name)) for name, value in fields.items() if type(plain(value)) is str}
    return {"json": [name for name in texts if clean(name) not in plain_text]}


def restore(
    texts: Mapping[str, str], hints: Mapping[str, Any], declared: Iterable[Declared]
) -> Any:
    """The item as the type that the first telling annotation names, else as a dict."""
    decoded = hints.get("json", ())
    fields = {name: decode(text) if name in decoded else text for name, text in texts.items()}
    for annotation, names in declared:
        try:
            cls = item_type(annotation, names)
            candidates = _by_fit([cls] if cls else _members(annotation, names), fields)
        except Exception:  # imported only for type checkers
            continue
        if cls is dict:
            break
        if candidates:
            return Compiler(restoring=True).compile(candidates[0], names).load(fields)
    return fields


def _members(annotation: Any, names: Namespace) -> list[Any]:
    """Every class that a union of item types names."""
    origin, arguments, _ = names.parts(annotation)
    return [cls for part in arguments for cls in _members(part, names)] or [origin]


def _by_fit(classes: list[Any], fields: dict[str, Any]) -> list[Any]:
    records = [cls for cls in classes if declared_fields(cls)]
    return sorted(records, key=lambda cls: len(fields.keys() ^ declared_fields(cls)))
