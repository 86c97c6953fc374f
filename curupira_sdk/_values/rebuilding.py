"""Python objects from an item's JSON, with no check run on them again."""

from __future__ import annotations

from .._base.codec import decode, encode
from .annotations import is_model
from .dumping import dump_model, plain
from .item_types import Array, Leaf, Record, Table
from .shapes import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from .fields import Field
    from .item_types import Form, Place


def rebuild(place: Place, data: Any, path: str, classes: Mapping[str, str]) -> Any:
    """What does not fit its annotation stays as JSON."""
    form = place.form_for(data, classes.get(path))
    if form is None:
        return data
    if isinstance(form, Leaf):
        return form.read(data)
    if isinstance(form, Record) and form.root:
        return form.cls.model_construct(rebuild(form.root, data, f"{path}/root", classes))
    parts = data.copy()
    for step, inner in form.places(data):
        parts[step] = rebuild(inner, data[step], f"{path}/{step}", classes)
    if isinstance(form, Record):
        return _record(form, parts, data)
    try:
        if isinstance(form, Array):
            return form.cls(parts)
        table = form.cls()
        table.update({_key(form, key): part for key, part in parts.items()})
    except TypeError:  # a set of what has stayed JSON, and so cannot be hashed
        return parts
    return table


def _key(form: Form, text: str) -> Any:
    """A key that is not text was written as its JSON."""
    keys = form.keys if isinstance(form, Table) else None
    if keys is None:
        return text
    if keys.forms_for(text):
        return rebuild(keys, text, "", {})
    try:
        data = decode(text)
    except ValueError:
        return text
    return rebuild(keys, data, "", {}) if keys.forms_for(data) else text


def _record(form: Record, parts: Any, data: Any) -> Any:
    """`parts` is the JSON `data` with each part restored."""
    cls, steps = form.cls, form.steps(data)
    if issubclass(cls, dict):
        return parts
    fields = {name: parts[step] for name, step in steps.items()}
    # These are of a subclass that this process has not loaded, or a model's extras.
    others = {k: parts[k] for k in data if k not in steps.values()} if type(data) is dict else {}
    others = {name: part for name, part in others.items() if not hasattr(cls, name)}
    if is_model(cls):
        return _undo_serializers(_construct(cls, fields, others), form, data)
    fields = {f.name: fields[f.name] if f.name in fields else _default(f) for f, _ in form.fields}
    if issubclass(cls, tuple):
        return tuple.__new__(cls, fields.values())
    item = object.__new__(cls)  # as pickle does: __post_init__ has had its turn
    for name, part in ((others if hasattr(item, "__dict__") else {}) | fields).items():
        object.__setattr__(item, name, part)
    return item


def validated(cls: Any, data: Any) -> Any:
    """The model as its validators make it, or None if they refuse."""
    try:
        return cls.model_validate_json(encode(data), by_name=True, strict=False)
    except Exception:  # a validator may raise anything
        return None


def _default(field: Field) -> Any:
    if field.factory:
        return field.factory()
    return None if field.default is ABSENT else field.default


def _construct(cls: Any, fields: dict[str, Any], others: dict[str, Any]) -> Any:
    from copy import deepcopy

    # `model_post_init` must run, to set private attributes, but must not change a field twice.
    model = cls.model_construct(**(others | deepcopy(fields)))
    vars(model).update(fields)
    return model


def _undo_serializers(model: Any, form: Record, data: dict[str, Any]) -> Any:
    """A serializer may write a field in a form that only a validator can read back, as a list
    joined by commas is. Such a field is known by not giving its own text again."""
    wrong = [field.name for field, _ in form.fields if not _gives(model, field.name, data)]
    if wrong and (other := validated(form.cls, data)) is not None:
        vars(model).update({name: vars(other)[name] for name in wrong if _gives(other, name, data)})
    return model


def _gives(model: Any, name: str, data: dict[str, Any]) -> bool:
    """Whether this field of the model is written as `data` has it."""
    try:
        written = plain(dump_model(model, include={name}, warnings=False))
        return bool(written.items() <= data.items()) and name in vars(model)
    except Exception:  # the author's serializer, on a value that it does not expect
        return False
