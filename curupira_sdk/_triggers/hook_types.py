"""For type checkers only: a hook's first parameter must take its trigger's item."""

from __future__ import annotations

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping
from typing import Any, ClassVar, Concatenate, ParamSpec, Protocol, TypeVar

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
Item = TypeVar("Item")


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class _Model(Protocol):
    def model_dump(self) -> Any: ...


class _NamedTuple(Protocol):
    def _asdict(self) -> Any: ...


# Most kinds of item are iterable themselves, so these must be tried first.
Record = TypeVar("Record", bound=Mapping[Any, Any] | _Dataclass | _Model | _NamedTuple)
GivesOne = Callable[..., Awaitable[Record | None] | Record | None]
_Many = Iterable[Item | None] | AsyncIterable[Item | None] | None
GivesMany = Callable[..., _Many[Item]] | Callable[..., Awaitable[_Many[Item]]]


class Hooking(Protocol[Item]):
    def __call__(
        self, hook: Callable[Concatenate[Item, _P], _Result], /
    ) -> Callable[Concatenate[Item, _P], _Result]: ...
