"""One value of an item, back from its JSON: the reverse of `dumping.plain`."""

from __future__ import annotations

from enum import Enum
from types import NoneType

from ..errors import SerializationError
from .annotations import is_pydantic_type, special_name
from .dumping import NOT_FINITE, PRINTABLE, plain
from .shapes import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


def read_leaf(cls: Any, arguments: tuple[Any, ...], data: Any, *, in_model: bool) -> Any:
    """The value of this type that is written as `data`, or ABSENT if there is none."""
    if cls in (str, int, bool, NoneType):
        return data if type(data) is cls else ABSENT
    if cls is float:
        if type(data) is str:
            return float(data) if data in NOT_FINITE.values() else ABSENT
        return data if type(data) in (float, int) else ABSENT
    if special_name(cls) == "Literal":
        return _member(arguments, data)
    if not isinstance(cls, type):
        return ABSENT
    try:
        value = _instance(cls, data)
        if value is ABSENT and (is_pydantic_type(cls) or (in_model and _is_written_as_text(cls))):
            value = _by_pydantic(cls, data)
    except (ValueError, TypeError, LookupError, ArithmeticError, SerializationError):
        return ABSENT
    return value


def _member(members: Iterable[Any], data: Any) -> Any:
    for member in members:
        written = plain(member)
        if written == data and (type(written) is bool) == (type(data) is bool):
            return member
    return ABSENT


def _instance(cls: Any, data: Any) -> Any:
    if issubclass(cls, Enum):
        member = _member(cls, data)
        return cls(data) if member is ABSENT and type(data) is int else member  # flags combine
    if type(data) in (str, int, float) and issubclass(cls, type(data)):
        return type(data).__new__(cls, data)  # not cls(data), which may check or change it
    if type(data) is not str or not _is_written_as_text(cls):
        return ABSENT
    if cls in (bytes, bytearray):
        return cls(data.encode())
    if not _defined_in(cls, {"datetime"}):
        return cls(data)
    from .text_types import read_time

    return read_time(cls, data)


def _is_written_as_text(cls: Any) -> bool:
    return cls in (bytes, bytearray) or _defined_in(cls, {"datetime", "pathlib", *PRINTABLE})


def _defined_in(cls: Any, modules: set[str]) -> bool:
    return any(base.__module__.partition(".")[0] in modules for base in cls.__mro__)


def _by_pydantic(cls: Any, data: Any) -> Any:
    from datetime import date, datetime

    import pydantic

    # These are checks on a date, not classes of their own, and the future may have come.
    moments = {pydantic.FutureDate: date, pydantic.FutureDatetime: datetime}
    return pydantic.TypeAdapter(moments.get(cls, cls)).validate_python(data)
