"""Shapes of the types that TOML spells as text: dates, durations, paths, UUIDs, decimals.

Validators do not enforce `format`, so each schema has a `pattern`, and the loader tests the
same one. That keeps the two in agreement, down to leap years.
"""

from __future__ import annotations

import re

from .shapes import ABSENT, Invalid, Shape, mismatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_DAY = (
    "(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
)
_LEAP_YEAR = "[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00"
_DATE = f"(?!0000)(?:[0-9]{{4}}-(?:{_DAY})|(?:{_LEAP_YEAR})-02-29)"
_CLOCK = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_CLOCK}(?::[0-5][0-9](?:\.[0-9]+)?)?(?:[Zz]|[+-]{_CLOCK})?"
_COUNT = r"[0-9]{1,8}(?:\.[0-9]+)?"
_ISO_DURATION = (
    f"-?P(?=.)(?:{_COUNT}W)?(?:{_COUNT}D)?(?:T(?=.)(?:{_COUNT}H)?(?:{_COUNT}M)?(?:{_COUNT}S)?)?"
)
_DURATION = f"{_ISO_DURATION}|(?:{_COUNT}[wdhms] ?){{1,5}}"
_UNITS = {"w": "weeks", "d": "days", "h": "hours", "m": "minutes", "s": "seconds"}
_MOST_SECONDS = 10**13


def text_shape(cls: Any) -> Shape | None:
    """The type is found by name, so that nothing is imported which the author did not."""
    module = str(getattr(cls, "__module__", "")).partition(".")[0]

    def from_iso(text: str) -> Any:
        return cls.fromisoformat(text.upper())

    match module, getattr(cls, "__name__", ""):
        case "datetime", "date":
            return _text('a date such as "2026-01-31"', _DATE, from_iso, format="date")
        case "datetime", "time":
            return _text('a time such as "09:30:00"', _TIME, from_iso, format="time")
        case "datetime", "datetime":
            expects = 'a date and time such as "2026-01-31T09:30:00Z"'
            return _text(expects, f"{_DATE}(?:[Tt ]{_TIME})?", from_iso, format="date-time")
        case "datetime", "timedelta":
            expects = 'a duration: seconds, or text such as "1h30m" or "PT1H30M"'
            shape = _text(expects, _DURATION, lambda text: _duration(cls, text))
            return _or_number(shape, lambda seconds: cls(seconds=seconds), _MOST_SECONDS)
        case "decimal", "Decimal":
            pattern = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[Ee][+-]?[0-9]{1,6})?"
            shape = _text('a decimal number such as "19.90"', pattern, cls)
            return _or_number(shape, lambda number: cls(repr(number)), None)
        case "uuid", "UUID":
            pattern = "[0-9A-Fa-f]{8}(?:-?[0-9A-Fa-f]{4}){3}-?[0-9A-Fa-f]{12}"
            return _text("a UUID", pattern, cls, format="uuid")
        case "pathlib", _:
            return _text("a path", r"[^\x00]+", lambda text: _path(cls, text), format="path")
    return None


def read_time(cls: Any, text: str) -> Any:
    """A date, time or duration from the text that an item has for it, or ABSENT."""
    if hasattr(cls, "fromisoformat"):
        return cls.fromisoformat(text) if re.match(f"{_DATE}|{_CLOCK}", text) else ABSENT
    return _duration(cls, text) if re.fullmatch(_ISO_DURATION, text) else ABSENT


def _path(cls: Any, text: str) -> Any:
    """A PurePath is left alone: it may be another machine's."""
    if "~" not in text or not hasattr(cls, "expanduser"):
        return cls(text)
    from .home import expand_text

    return cls(expand_text(text))


def _text(expects: str, pattern: str, parse: Callable[[str], Any], **more: str) -> Shape:
    whole = rf"^(?:{pattern})$(?!\n)"  # Python's "$" also matches before a final newline

    def load(value: Any) -> Any:
        if type(value) is not str:
            raise mismatch(expects, value)
        if not re.match(whole, value):
            raise Invalid(f"expected {expects}.")
        return parse(value)

    return Shape(expects, [str], {"type": "string", **more, "pattern": whole}, load)


def _or_number(text: Shape, convert: Callable[[float], Any], most: int | None) -> Shape:
    def load(value: Any) -> Any:
        if type(value) not in (int, float):
            return text.load(value)
        if most is not None and abs(value) > most:
            raise Invalid(f"expected at most {most}.")
        return convert(value)

    bounds = {} if most is None else {"minimum": -most, "maximum": most}
    schema = text.schema | {"type": ["string", "number"]} | bounds
    return Shape(text.expects, [str, int, float], schema, load)


def _duration(timedelta: Any, text: str) -> Any:
    parts = re.findall("([0-9.]+)([wdhms])", text.lower())
    total = sum((timedelta(**{_UNITS[unit]: float(count)}) for count, unit in parts), timedelta())
    return -total if text.startswith("-") else total
