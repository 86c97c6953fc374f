"""Reading annotations without importing `typing`, which alone adds a sixth to start-up.

An annotation that is a `typing` object proves that the module is loaded, so such objects are
recognised by their attributes.
"""

from __future__ import annotations

import builtins
import inspect
import sys
from collections import abc
from functools import partial
from types import NoneType, UnionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Linters move imports under TYPE_CHECKING. These names mean one thing, so we import them.
_WELL_KNOWN = {
    "collections.abc": "AsyncGenerator AsyncIterable AsyncIterator Awaitable Collection "
    "Generator Iterable Iterator Mapping Sequence",
    "curupira_sdk": "Attempt Cursor Poll Secret",
    "datetime": "date datetime time timedelta",
    "decimal": "Decimal",
    "pathlib": "Path",
    "typing": "Annotated Any Literal NotRequired Optional Required Union",
    "uuid": "UUID",
}
_TRANSPARENT = {"Required", "NotRequired", "ReadOnly", "Final"}
# What is built for each kind of array.
ARRAYS: dict[Any, type] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    frozenset: frozenset,
    tuple: tuple,
}

if sys.version_info >= (3, 14):
    from annotationlib import Format

    _UNEVALUATED: dict[str, Any] = {"annotation_format": Format.FORWARDREF}
    _CLASS_UNEVALUATED: dict[str, Any] = {"format": Format.FORWARDREF}
else:
    _UNEVALUATED: dict[str, Any] = {}
    _CLASS_UNEVALUATED: dict[str, Any] = {}


class Namespace:
    """The names that one function's or class's annotations may use."""

    def __init__(self, module: dict[str, Any], local: dict[str, Any]) -> None:
        self._module, self._local = module, local

    def inside(self, cls: type, module: str = "") -> Namespace:
        home = getattr(sys.modules.get(module or cls.__module__), "__dict__", self._module)
        nested = {name: part for name, part in vars(cls).items() if isinstance(part, type)}
        return Namespace(home, {**self._local, **nested, cls.__name__: cls})

    def __getitem__(self, name: str) -> Any:
        for names in (self._local, self._module, vars(builtins)):
            if name in names:
                return names[name]
        for module, known in _WELL_KNOWN.items():
            if name in known.split():
                return getattr(__import__(module, fromlist=[name]), name)
        raise KeyError(name)

    def evaluate(self, annotation: Any) -> Any:
        """Turn a postponed annotation into its object. Raises what evaluating it raises."""
        for _ in range(3):  # a quoted annotation that is also postponed is quoted twice
            text = getattr(annotation, "__forward_arg__", annotation)
            if not isinstance(text, str):
                break
            captured = getattr(annotation, "__extra_names__", None) or {}
            annotation = eval(text, dict(captured), self)  # type: ignore[arg-type]
        return annotation

    def parts(self, annotation: Any) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
        """Split into origin, arguments and `Annotated` metadata. Any union's origin is
        `UnionType`."""
        metadata: tuple[Any, ...] = ()
        while type(annotation) is not type:
            annotation = self.evaluate(annotation)
            origin = getattr(annotation, "__origin__", None)
            if annotation is None:
                annotation = NoneType
            elif hasattr(annotation, "__metadata__"):
                annotation, metadata = origin, (*annotation.__metadata__, *metadata)
            elif isinstance(annotation, UnionType) or special_name(origin) == "Union":
                return UnionType, annotation.__args__, metadata
            elif special_name(origin) in _TRANSPARENT:
                annotation = annotation.__args__[0]
            elif origin is not None and not is_alias(annotation):
                return origin, getattr(annotation, "__args__", ()), metadata
            elif hasattr(annotation, "__supertype__"):  # NewType
                annotation = annotation.__supertype__
            elif is_alias(annotation):
                annotation = self.aliased(annotation)
            else:
                break
        return annotation, (), metadata

    def aliased(self, alias: Any) -> Any:
        """What an alias stands for. After `type L[T] = list[T]`, `L[int]` is `list[int]`."""
        origin = getattr(alias, "__origin__", alias)
        given = dict(zip(origin.__type_params__, getattr(alias, "__args__", ()), strict=False))
        if not given:
            return origin.__value__
        named = {parameter.__name__: parameter for parameter in given}
        value = Namespace(self._module, self._local | named).evaluate(origin.__value__)
        if type(value) is not type and (left := getattr(value, "__parameters__", ())):
            return value[tuple(given.get(parameter, parameter) for parameter in left)]
        return next((one for parameter, one in given.items() if parameter is value), value)


def special_name(annotation: Any) -> str:
    """`Literal`, `Any` and the like by name; empty for anything else."""
    if getattr(annotation, "__module__", "") in ("typing", "typing_extensions"):
        return str(getattr(annotation, "__name__", ""))
    return ""


def is_alias(annotation: Any) -> bool:
    """With or without arguments. The origin of `Annotated[Alias, ...]` is an alias too."""
    origin = getattr(annotation, "__origin__", annotation)
    return special_name(type(origin)) == "TypeAliasType" and not hasattr(annotation, "__metadata__")


def is_pydantic_type(cls: Any) -> bool:
    return hasattr(cls, "__get_pydantic_core_schema__") or hasattr(cls, "__pydantic_core_schema__")


def is_model(cls: Any) -> bool:
    pydantic = sys.modules.get("pydantic.main")
    return pydantic is not None and isinstance(cls, type) and issubclass(cls, pydantic.BaseModel)


def record_fields(cls: Any) -> list[str] | None:
    """The fields of a dataclass, TypedDict or NamedTuple, in order; None for other types."""
    if not isinstance(cls, type):
        return None
    if hasattr(cls, "__dataclass_fields__"):
        return [field.name for field in sys.modules["dataclasses"].fields(cls)]
    if hasattr(cls, "__required_keys__"):
        return list(own_annotations(cls))
    return list(cls._fields) if issubclass(cls, tuple) and hasattr(cls, "_fields") else None


def declared_fields(cls: Any) -> list[str]:
    """The fields that an item of this type promises."""
    if not is_model(cls):
        return record_fields(cls) or []
    if issubclass(cls, sys.modules["pydantic"].RootModel):
        return []
    by_alias = cls.model_config.get("serialize_by_alias")
    fields = {k: v.serialization_alias for k, v in cls.model_fields.items() if not v.exclude}
    fields |= {name: field.alias for name, field in cls.model_computed_fields.items()}
    return [alias if by_alias and alias else name for name, alias in fields.items()]


def item_members(annotation: Any, names: Namespace, *, unpack: bool = True) -> list[Any]:
    """The annotations under a union and, with `unpack`, under lists and generators."""
    origin, arguments, _ = names.parts(annotation)
    if origin is UnionType:
        return [one for part in arguments for one in item_members(part, names, unpack=unpack)]
    if unpack and arguments and isinstance(origin, type) and not issubclass(origin, abc.Mapping):
        if issubclass(origin, abc.Awaitable):
            return item_members(arguments[-1], names)
        if issubclass(origin, (abc.Iterable, abc.AsyncIterable)):
            return item_members(arguments[0], names)
    return [annotation]


def item_type(annotation: Any, names: Namespace, *, unpack: bool = True) -> Any:
    """The one class among those members, `None` aside; else None."""
    members = item_members(annotation, names, unpack=unpack)
    classes = {names.parts(member)[0] for member in members} - {NoneType}
    return classes.pop() if len(classes) == 1 else None


def own_annotations(cls: type) -> dict[str, Any]:
    return inspect.get_annotations(cls, **_CLASS_UNEVALUATED)


def read_callable(
    func: Callable[..., Any], local: dict[str, Any]
) -> tuple[list[inspect.Parameter], Any, Any, Namespace]:
    """The parameters left open, the return annotation, the function underneath any wrappers,
    and its namespace."""
    partials = []
    inner = inspect.unwrap(func, stop=_is_partial)
    while isinstance(inner, partial):
        partials.append(inner)
        inner = inspect.unwrap(inner.func, stop=_is_partial)
    # `inspect` would follow a partial's `__wrapped__`, and so miss what the partial binds.
    bare = partials[-1].func if partials else func
    for layer in reversed(partials):
        bare = partial(bare, *layer.args, **layer.keywords)
    signature = inspect.signature(func if hasattr(func, "__signature__") else bare, **_UNEVALUATED)
    bound = {name for layer in partials for name in layer.keywords}
    code = inner if hasattr(inner, "__globals__") else inspect.unwrap(type(inner).__call__)
    parameters = [part for name, part in signature.parameters.items() if name not in bound]
    namespace = Namespace(getattr(code, "__globals__", {}), local)
    return parameters, signature.return_annotation, inner, namespace


def _is_partial(layer: object) -> bool:
    return isinstance(layer, partial)
