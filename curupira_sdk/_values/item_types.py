"""What an annotation says about the JSON at one place in an item.

A `Place` has an annotation, which allows one `Form` or, as a union or a base class, several.
`Place.forms_for` ranks those that fit some data. The poll's process and the hook's rank alike,
so the poll need only note where the first is not what the author gave.
"""

from __future__ import annotations

from collections import abc, deque
from functools import cached_property
from types import NoneType, UnionType

from .annotations import ARRAYS, Namespace, declared_fields, is_model, item_members, record_fields
from .fields import fields_in_items
from .leaves import read_leaf
from .shapes import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .fields import Field

    Step = str | int

_ARRAYS = ARRAYS | {deque: deque}


class Place:
    """`bound` gives the places of type variables. In a model, pydantic wrote the text."""

    def __init__(
        self, annotation: Any, names: Namespace, bound: dict[Any, Place], *, in_model: bool
    ) -> None:
        self._annotation = annotation
        self.names, self.bound, self.in_model = names, bound, in_model
        self._subclasses: dict[type, Record] = {}

    def beside(self, annotation: Any) -> Place:
        return Place(annotation, self.names, self.bound, in_model=self.in_model)

    @cached_property
    def forms(self) -> list[Form]:
        """Those that the annotation names. Python does not hold authors to their annotations,
        so one that cannot be read is no error: it names none."""
        try:
            origin, arguments, _ = self.names.parts(self._annotation)
        except Exception:
            return []
        if origin is UnionType:
            return [form for member in arguments for form in self.beside(member).forms]
        if hasattr(origin, "__bound__"):  # a TypeVar
            return (self.bound.get(origin) or self.beside(origin.__bound__)).forms
        if is_record(origin):
            return [Record(origin, arguments, self)]
        if isinstance(origin, type) and origin in _ARRAYS:
            return [Array(_ARRAYS[origin], arguments, self)]
        if isinstance(origin, type) and issubclass(origin, abc.Mapping):
            return [Table(origin, arguments, self)]
        return [Leaf(origin, arguments, self)]

    def subclasses(self) -> list[Record]:
        """Of its forms, the nearest first. Only classes that are loaded already are found."""
        found: dict[str, type] = {}
        bases = [form.cls for form in self.forms if _may_have_records_below(form.cls)]
        while bases:
            # The later wins: dataclass(slots=True) leaves its first draft behind.
            level = {name_of(cls): cls for base in bases for cls in type.__subclasses__(base)}
            found = level | found
            bases = list(level.values())
        records = [cls for cls in found.values() if is_record(cls)]
        for cls in set(records) - self._subclasses.keys():
            self._subclasses[cls] = Record(cls, (), self)
        records.sort(key=lambda cls: (len(cls.__mro__), name_of(cls)))
        return [self._subclasses[cls] for cls in records]

    def forms_for(self, data: Any) -> list[Form]:
        """Those that can hold `data`, the likeliest first."""
        forms = [form for form in self.forms if form.holds(data)]
        if type(data) in (dict, list):
            forms += [form for form in self.subclasses() if form.is_complete_with(data)]
        if len(forms) < 2:
            return forms
        if self.in_model and type(data) is not dict:  # as pydantic does: a `str` before a date
            forms.sort(key=lambda form: form.class_for(data) is not type(data))
        return sorted(forms, key=lambda form: form.misfit(data))

    def form_for(self, data: Any, hint: str | None) -> Form | None:
        """The one whose class the hint names, or else the likeliest."""
        forms = self.forms_for(data)
        hinted = [form for form in forms if hint and name_of(form.class_for(data)) == hint]
        return next(iter(hinted or forms), None)


class Form:
    """One class that a place may hold, with the arguments that its annotation gives it."""

    def __init__(self, cls: Any, arguments: tuple[Any, ...], place: Place) -> None:
        self.cls, self._arguments, self._place = cls, arguments, place

    @cached_property
    def _inner(self) -> list[Place]:
        return [self._place.beside(part) for part in self._arguments if part is not Ellipsis]

    def holds(self, data: Any) -> bool:
        raise NotImplementedError

    def class_for(self, data: Any) -> Any:
        """The class of what this form makes of `data`."""
        return self.cls

    def places(self, data: Any) -> Iterator[tuple[Step, Place]]:
        """The annotated places inside `data`."""
        return iter(())

    def misfit(self, data: Any) -> tuple[int, ...]:
        """How many keys are left over or required and missing, how many others are missing, and
        how many parts are of another type."""
        parts = [(place.forms, data[step]) for step, place in self.places(data)]
        wrong = sum(not any(form.holds(part) for form in forms) for forms, part in parts if forms)
        return 0, 0, wrong


class Leaf(Form):
    def read(self, data: Any) -> Any:
        return read_leaf(self.cls, self._arguments, data, in_model=self._place.in_model)

    def holds(self, data: Any) -> bool:
        return self.read(data) is not ABSENT

    def class_for(self, data: Any) -> Any:
        return type(self.read(data))

    def misfit(self, data: Any) -> tuple[int, ...]:
        """A datetime can read a date's text, but would not have written it."""
        is_datetime = hasattr(self.cls, "date") and hasattr(self.cls, "time")
        return 0, 0, is_datetime and "T" not in str(data)


class Array(Form):
    def holds(self, data: Any) -> bool:
        return type(data) is list and (not self._is_fixed() or len(data) == len(self._inner))

    def places(self, data: Any) -> Iterator[tuple[Step, Place]]:
        return enumerate(self._inner if self._is_fixed() else self._inner[:1] * len(data))

    def _is_fixed(self) -> bool:
        return self.cls is tuple and bool(self._arguments) and Ellipsis not in self._arguments


class Table(Form):
    def __init__(self, cls: Any, arguments: tuple[Any, ...], place: Place) -> None:
        self.is_interface = not issubclass(cls, dict)  # as `Mapping` is
        super().__init__(dict if self.is_interface else cls, arguments, place)

    def holds(self, data: Any) -> bool:
        return type(data) is dict

    def places(self, data: Any) -> Iterator[tuple[Step, Place]]:
        return ((key, values) for values in self._inner[1:] for key in data)

    @property
    def keys(self) -> Place | None:
        return self._inner[0] if self._inner else None


class Record(Form):
    @cached_property
    def fields(self) -> list[tuple[Field, Place]]:
        bound = dict(zip(getattr(self.cls, "__parameters__", ()), self._inner, strict=False))
        in_model = self._place.in_model or is_model(self.cls)
        return [
            (field, Place(field.annotation, field.names, bound, in_model=in_model))
            for field in fields_in_items(self.cls, self._place.names)
        ]

    @cached_property
    def root(self) -> Place | None:
        """A RootModel is written as its one field."""
        return self.fields[0][1] if getattr(self.cls, "__pydantic_root_model__", False) else None

    def holds(self, data: Any) -> bool:
        if self.root:
            return any(form.holds(data) for form in self.root.forms)
        return type(data) is dict or (type(data) is list and issubclass(self.cls, tuple))

    def is_complete_with(self, data: Any) -> bool:
        """But for fields with defaults, which the class may have gained since."""
        steps = self.steps(data) if self.holds(data) else {}
        return bool(steps) and all(f.name in steps or not f.required for f, _ in self.fields)

    def class_for(self, data: Any) -> Any:
        return dict if issubclass(self.cls, dict) else self.cls

    def steps(self, data: Any) -> dict[str, Step]:
        """Where `data` has each field, by the field's name."""
        if self.root:
            return {}
        if type(data) is list:
            return {field.name: n for n, (field, _) in enumerate(self.fields[: len(data)])}
        keys = {field.name: field.key_in(data) for field, _ in self.fields}
        return {name: key for name, key in keys.items() if key is not None}

    def places(self, data: Any) -> Iterator[tuple[Step, Place]]:
        steps = self.steps(data)
        return ((steps[field.name], place) for field, place in self.fields if field.name in steps)

    def misfit(self, data: Any) -> tuple[int, ...]:
        if self.root:
            return 0, 0, 0
        declared, steps = declared_fields(self.cls), self.steps(data)
        keys = len(data.keys() ^ declared) if type(data) is dict else abs(len(data) - len(declared))
        optional = sum(f.name not in steps and not f.required for f, _ in self.fields)
        return keys - optional, optional, super().misfit(data)[2]


class Item(Place):
    """The item itself, under the lists and generators of a return annotation."""

    def __init__(self, annotation: Any, names: Namespace) -> None:
        super().__init__(annotation, names, {}, in_model=False)

    @cached_property
    def forms(self) -> list[Form]:
        try:
            members = item_members(self._annotation, self.names)
        except Exception:  # imported only for type checkers, or defined further down
            return []
        forms = [form for member in members for form in self.beside(member).forms]
        forms = [form for form in forms if form.cls is not NoneType]
        return sorted(forms, key=lambda form: not isinstance(form, Record))


def is_record(cls: Any) -> bool:
    return is_model(cls) or record_fields(cls) is not None


def name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _may_have_records_below(cls: Any) -> bool:
    """Not `object`, `dict` and the like, below which is every class that is loaded."""
    return isinstance(cls, type) and cls.__module__ not in ("builtins", "collections.abc", "typing")
