"""An item as a hook gets it, rebuilt from the text that the host carried.

The annotations say how. Where they leave a doubt, the poll adds hints to the `_task` pair:

    json      the fields whose text is JSON, since "null" and "7" could be either
    classes   by path, the class that was given where the likeliest is another
    validate  whether a hook's pydantic model has yet to see the item
    gaps      the fields that were empty as the trigger gave them, and so get no default later

The host identifies a task by its pairs, so the last three are left out unless they are needed.
A hint only chooses among the classes that an annotation allows: it imports nothing.
"""

from __future__ import annotations

from collections import abc

from .._base.codec import decode
from .annotations import declared_fields, is_model
from .dumping import as_text, clean, in_order, plain
from .gaps import filled, gaps_in
from .item_types import Item, Leaf, Record, Table, name_of
from .rebuilding import rebuild, validated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    from .annotations import Namespace
    from .item_types import Form, Place, Step

    Declared = tuple[Any, Namespace]  # an annotation, and the names that it may use

_items: dict[tuple[int, Namespace], Item] = {}


def hints_for(
    item: Any,
    fields: Mapping[Any, Any],
    texts: Mapping[str, str],
    declared: Declared,
    hooks: Iterable[Declared] | None = None,
) -> dict[str, Any]:
    """What `restore` needs besides the texts. `hooks` are the annotations of the hooks' items;
    without them, there is taken to be one hook that has none."""
    data = {clean(plain(name)): plain(value) for name, value in fields.items()}
    data = {name: data.get(clean(name)) for name in texts}
    hints: dict[str, Any] = {"json": [name for name in texts if type(data[name]) is not str]}
    classes: dict[str, str] = {}
    for hook in [declared] if hooks is None else hooks:
        if place := _telling([hook, declared], data):
            form = _note_classes(place, item, data, "", classes)
            if (hint := _validate_hint(item, data, place, form, declared, classes)) is not None:
                hints["validate"] = hint
    if classes:
        hints["classes"] = classes
    if type(item) is not dict and all(map(_is_solid, data.values())):
        return hints  # a reading may keep thousands of such items, so they are not searched
    return hints | _note_gaps(data, classes, declared)


def _is_solid(data: Any) -> bool:
    """Whether it is neither a gap, nor has a table that might hold one."""
    if type(data) is list:
        return all(type(part) not in (list, dict) for part in data)
    return data is not None and type(data) is not dict


def _note_gaps(data: Any, classes: dict[str, str], declared: Declared) -> dict[str, Any]:
    gaps = [*gaps_in(_item(*declared), data, classes)]
    return {"gaps": gaps} if gaps else {}


def renew(
    texts: dict[str, str], hints: dict[str, Any], declared: Declared
) -> tuple[dict[str, str], dict[str, Any]]:
    """A kept item, with the defaults of the fields that its classes have gained since."""
    old = _decoded(texts, hints)
    if (new := filled(_item(*declared), old, hints)) is old:
        return texts, hints
    changed = [name for name, part in new.items() if name not in old or part is not old[name]]
    texts = texts | {name: clean(as_text(new[name])) for name in changed}
    return texts, hints | {"json": [name for name in texts if type(new.get(name)) is not str]}


def defaulted(declared: Declared) -> set[str]:
    """The fields that have a default in each class of which an item may be."""
    each = [
        {field.name for field, _ in form.fields if not field.required}
        if isinstance(form, Record) and not issubclass(form.cls, dict)
        else set()
        for form in _item(*declared).forms
        if form.cls is not type(None)
    ]
    return set.intersection(*each) if each else set()


def _decoded(texts: Mapping[str, str], hints: Mapping[str, Any]) -> dict[str, Any]:
    decoded = hints.get("json", ())
    return {name: decode(text) if name in decoded else text for name, text in texts.items()}


def _validate_hint(
    item: Any,
    data: dict[str, Any],
    place: Place,
    form: Form | None,
    declared: Declared,
    classes: dict[str, str],
) -> bool | None:
    """Whether the hook's model must validate the item, or None if `restore` needs no telling.

    Validators must run once: an item that is such a model has been through them already.
    """
    if not (form and is_model(form.cls)):
        return None
    unseen = not any(base in form.cls.__mro__ for base in _own_classes(type(item)))
    if unseen == _is_another_model(form, declared):  # which is what `restore` assumes
        return None
    if unseen and validated(form.cls, data) == rebuild(place, data, "", classes):
        return None  # validating would change nothing
    return unseen


def restore(
    texts: Mapping[str, str], hints: Mapping[str, Any], declared: Iterable[Declared]
) -> Any:
    """The item as the first telling annotation has it, else as a dict. The trigger's own
    annotation comes last."""
    annotations = list(declared)
    data: dict[str, Any] = filled(_item(*annotations[-1]), _decoded(texts, hints), hints)
    if not (place := _telling(annotations, data)):
        return data
    classes = hints.get("classes", {})
    form = place.form_for(data, classes.get(""))
    if form and is_model(form.cls):
        unseen = hints.get("validate", _is_another_model(form, annotations[-1]))
        if unseen and (model := validated(form.cls, data)) is not None:
            return model
    return rebuild(place, data, "", classes)


def guess_hints(texts: Mapping[str, str], declared: Declared) -> dict[str, Any]:
    """For an item with no `_task` pair, where only its annotations say which texts are JSON."""
    place = _telling([declared], texts)
    form = place and place.form_for(texts, None)
    decoded = []
    for key, inner in form.places(texts) if form else ():
        try:
            data = decode(texts[str(key)])
        except ValueError:
            continue
        if type(data) is not str and (
            inner.forms_for(data) or not inner.forms_for(texts[str(key)])
        ):
            decoded.append(key)
    return {"json": decoded} | _note_gaps(_decoded(texts, {"json": decoded}), {}, declared)


def unmet_need(hook: Declared, declared: Declared) -> str | None:
    """Why no item of the trigger can be of the class that a hook asks for."""
    wanted, offered = Item(*hook).forms, Item(*declared)
    given = [*offered.forms, *offered.subclasses()]
    records = [form for form in wanted if isinstance(form, Record) and not form.root]
    if not records or records != wanted or not given or any(map(_is_open, given)):
        return None
    gaps = []
    for one in records:
        for other in given:
            has = {*declared_fields(other.cls)}
            lacks = [f.name for f, _ in one.fields if f.required and not f.key_in(has)]
            if not lacks or other.cls in one.cls.__mro__ or _reads_any_keys(one.cls):
                return None
            gaps.append((lacks, one.cls, other.cls))
    lacks, one_class, other_class = min(gaps, key=lambda gap: len(gap[0]))
    return (
        f"its item is a {one_class.__name__}, which needs {', '.join(map(repr, lacks))}, but the "
        f"trigger gives a {other_class.__name__}, with {', '.join(declared_fields(other_class))}. "
        f"Annotate the item as {other_class.__name__}, or add what is missing to that class."
    )


def _is_open(form: Form) -> bool:
    """Whether its items may have fields that it does not declare."""
    if not isinstance(form, Record) or not declared_fields(form.cls):
        return True
    return is_model(form.cls) and bool(
        form.cls.model_config.get("extra") == "allow"
        or form.cls.__pydantic_decorators__.model_serializers
    )


def _reads_any_keys(cls: Any) -> bool:
    validators = cls.__pydantic_decorators__.model_validators.values() if is_model(cls) else ()
    return any(validator.info.mode != "after" for validator in validators)


def _item(annotation: Any, names: Namespace) -> Item:
    key = (id(annotation), names)  # it may not be hashable; the Item keeps it alive
    if key not in _items:
        _items[key] = Item(annotation, names)
    return _items[key]


def _telling(annotations: Iterable[Declared], data: Any) -> Place | None:
    """`Any`, `Mapping` and a protocol leave the class to the next annotation."""
    for annotation, names in annotations:
        place = _item(annotation, names)
        for form in place.forms_for(data):
            if isinstance(form, Record) or (isinstance(form, Table) and not form.is_interface):
                return place
    return None


def _own_classes(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if declared_fields(base)]


def _is_another_model(form: Form, declared: Declared) -> bool:
    """Whether the trigger declares items that the hook's model has not validated."""
    given = _item(*declared).forms
    known = all(isinstance(one, (Record, Table)) for one in given)
    return bool(given) and known and not any(one.cls in form.cls.__mro__ for one in given)


def _note_classes(
    place: Place, value: Any, data: Any, path: str, classes: dict[str, str]
) -> Form | None:
    """Walk `value` as `rebuild` will walk its `data`, and note each wrong turn."""
    if type(data) not in (list, dict) and len(place.forms) < 2:
        return None
    if not (forms := place.forms_for(data)):
        return None
    form = next((one for one in forms if one.class_for(data) is type(value)), forms[0])
    if form is not forms[0]:
        classes[path] = name_of(type(value))
    if isinstance(form, Record) and form.root:
        _note_classes(form.root, getattr(value, "root", value), data, f"{path}/root", classes)
    elif not isinstance(form, Leaf):
        parts = _parts_of(value, form, data)
        for step, inner in form.places(data):
            if step in parts:
                _note_classes(inner, parts[step], data[step], f"{path}/{step}", classes)
    return form


def _parts_of(value: Any, form: Form, data: Any) -> dict[Step, Any]:
    """What was written at each step of `data`."""
    if isinstance(value, abc.Mapping):
        return dict(zip(data, value.values(), strict=False))
    if type(data) is list and isinstance(value, abc.Collection):
        return dict(enumerate(in_order(value) if isinstance(value, abc.Set) else value))
    steps = form.steps(data) if isinstance(form, Record) else {}
    return {step: getattr(value, name, None) for name, step in steps.items()}
