"""Lists and maps as a prompt sees them under the host, where they are the engine's own.

The engine would let a prompt call the methods of a Python `dict` or `list`, which the host's do
not have, and would print one as Python does. So these have no attribute that it can reach.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import minijinja

from ..._base.rules import fits_the_host
from .. import strict_json

UNDEFINED, UNDEFINED_NAME = object(), "__undefined__"


class _Container:
    def __init__(self, parts: Any) -> None:
        self._parts = parts

    def __getitem__(self, key: Any) -> Any:
        return self._parts[key]

    def __iter__(self) -> Iterator[Any]:
        yield from self._parts

    def __len__(self) -> int:
        return len(self._parts)

    def __str__(self) -> str:
        return _through("string", self)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(_no_method(name))


@Sequence.register
class _List(_Container):
    pass


class _Map(_Container):
    _lacked_items = False

    def __getitem__(self, key: Any) -> Any:
        self._lacked_items = key == "items" and key not in self._parts
        return super().__getitem__(key)

    @property
    def items(self) -> Callable[..., NoReturn]:
        """The engine tells a map by this attribute. It also asks for it right after it has
        missed a key of this name, and then it must find nothing."""
        if self._lacked_items:
            self._lacked_items = False
            raise AttributeError

        def refuse(*_: object) -> NoReturn:
            raise ValueError(f"{_no_method('items')}, so write `| items`")

        return refuse


def _no_method(name: str) -> str:
    return f"the host's lists and maps have no method named {name}"


def as_the_host_holds(value: Any) -> Any:
    if isinstance(value, Mapping):
        return _Map({key: as_the_host_holds(value[key]) for key in sorted(value)})
    return _List(list(map(as_the_host_holds, value))) if isinstance(value, list) else value


def from_json(value: Any) -> Any:
    """The host's one filter of its own. It takes any value, as its text."""
    text = value if isinstance(value, str) else _through("string", value)
    try:
        parsed = json.loads(text, parse_int=_integer, parse_constant=strict_json.refuse_constant)
        strict_json.check_values(parsed)
    except (ValueError, RecursionError) as error:
        cause = strict_json.TOO_DEEP if isinstance(error, RecursionError) else error
        raise ValueError(f"fromjson: invalid JSON: {cause}") from None
    return as_the_host_holds(parsed)


def _integer(text: str) -> float:
    is_exact = text != "-0" and len(text) <= 20 and fits_the_host(int(text))
    return int(text) if is_exact else float(text)


def pretty(value: Any) -> str:
    return "undefined" if value is UNDEFINED else _through("pprint", value)


def _through(filter: str, value: Any) -> str:
    """The text that a filter gives for the value, once that is rebuilt of the engine's own."""
    scalars: list[Any] = []

    def literal(part: Any) -> str:
        if isinstance(part, (_Map, dict)):
            return "{" + ",".join(f"{literal(key)}:{literal(part[key])}" for key in part) + "}"
        if isinstance(part, (_List, list, tuple)):
            listed = "".join(f"{literal(one)}," for one in part)
            return f"({listed})" if isinstance(part, tuple) else f"[{listed}]"
        scalars.append(part)
        return f"scalars[{len(scalars) - 1}]"

    expression = f"{literal(value)}|{filter}"
    return str(minijinja.Environment().eval_expr(expression, scalars=scalars))
