"""How the rest of the standard library's values are written into an item."""

from __future__ import annotations

import os
from collections import abc

from .._base.codec import canonical
from ..errors import SerializationError
from .items import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PRINTABLE = {"decimal", "fractions", "ipaddress", "uuid", "zoneinfo"}


def write_other(value: Any) -> Any:
    if hasattr(value, "get_secret_value"):
        raise SerializationError("a secret cannot go into an item, which reaches the agent")
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="replace")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, abc.Set):  # a set's own order differs from one process to the next
        parts = [plain(part) for part in value]
        return sorted(parts, key=lambda p: (0, p) if type(p) in (int, float) else (1, canonical(p)))
    if isinstance(value, (abc.Sequence, abc.ValuesView)):
        return [plain(part) for part in value]
    modules = {base.__module__ for base in type(value).__mro__}
    if "datetime" in modules and hasattr(value, "isoformat"):
        return value.isoformat()
    if "datetime" in modules and hasattr(value, "total_seconds"):
        return _iso_duration(value)
    if modules & _PRINTABLE or "pydantic.networks" in modules:
        return str(value)
    raise SerializationError(
        f"a value of type {type(value).__name__} cannot be written. "
        "Turn it into text, a number, a list or a dict first."
    )


def _iso_duration(duration: Any) -> str:
    length = abs(duration)
    minutes, seconds = divmod(length.seconds, 60)
    exact = f"{seconds}.{length.microseconds:06}".rstrip("0").rstrip(".")
    parts = zip((minutes // 60, minutes % 60, exact), "HMS", strict=True)
    clock = "".join(f"{count}{unit}" for count, unit in parts if str(count) != "0")
    text = (f"{length.days}D" if length.days else "") + (f"T{clock}" if clock else "")
    return ("-P" if duration.days < 0 else "P") + (text or "T0S")
