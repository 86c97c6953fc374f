"""The fields that an item's classes have gained since it was kept, and their defaults.

A gap is a field that the item's JSON lacks. At the top it may also be a `null` that the field's
type does not allow, which is how SDKs up to 0.4.0 stored such a field. A gap that was there when
the trigger gave the item is listed in its hints, and stays.
"""

from __future__ import annotations

from .annotations import declared_fields, special_name
from .dumping import fields_of, plain
from .item_types import Record
from .rebuilding import rebuild

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from .fields import Field
    from .item_types import Form, Place, Step


def gaps_in(place: Place, data: Any, classes: Mapping[str, str], path: str = "") -> Iterator[str]:
    """The path of each."""
    if not (form := _form(place, data, classes, path)):
        return
    if isinstance(form, Record) and form.root:
        yield from gaps_in(form.root, data, classes, f"{path}/root")
    yield from (f"{path}/{name}" for name in _own_gaps(form, data, path))
    for step, inner in form.places(data):
        if type(data[step]) in (list, dict):
            yield from gaps_in(inner, data[step], classes, f"{path}/{step}")


def filled(place: Place, data: Any, hints: Mapping[str, Any], path: str = "") -> Any:
    """`data` itself, or a copy with defaults in its gaps."""
    classes = hints.get("classes", {})
    if not (form := _form(place, data, classes, path)):
        return data
    if isinstance(form, Record) and form.root:
        return filled(form.root, data, hints, f"{path}/root")
    new = data
    for step, inner in form.places(data):
        if (part := filled(inner, data[step], hints, f"{path}/{step}")) is not data[step]:
            new = data.copy() if new is data else new
            new[step] = part
    given = hints.get("gaps", ())
    if not (gaps := [one for one in _own_gaps(form, new, path) if f"{path}/{one}" not in given]):
        return new
    if type(new) is list:  # a NamedTuple
        return new + plain(rebuild(place, new, path, classes))[len(new) :]
    kept = {key: part for key, part in new.items() if key not in gaps}
    try:
        written = plain(fields_of(rebuild(place, kept, path, classes)))
        return new | {key: part for key, part in written.items() if key not in kept}
    except Exception:  # a factory, a serializer or a computed field needs what the item lacks
        return new


def _form(place: Place, data: Any, classes: Mapping[str, str], path: str) -> Form | None:
    return place.form_for(data, classes.get(path)) if type(data) in (list, dict) else None


def _own_gaps(form: Form, data: Any, path: str) -> list[Step]:
    if not isinstance(form, Record) or form.root or issubclass(form.cls, dict):
        return []  # a TypedDict has no defaults
    steps = form.steps(data)
    gaps: list[Step] = []
    for field, place in form.fields:
        if field.name not in steps:
            gaps.append(field.name)
        elif not path and data[steps[field.name]] is None and _cannot_be_none(field, place):
            gaps.append(steps[field.name])
    computed = declared_fields(form.cls)[len(form.fields) :]
    return gaps + [name for name in computed if name not in data]


def _cannot_be_none(field: Field, place: Place) -> bool:
    if field.required or field.default is None:
        return False
    is_open = any(one.cls is object or special_name(one.cls) == "Any" for one in place.forms)
    return not (is_open or place.forms_for(None))
