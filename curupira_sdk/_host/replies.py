"""Reading a reply exactly as strictly as the host's parser does."""

from __future__ import annotations

import json
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..protocol import Response
from .faults import HostError
from .strict_json import TOO_DEEP, check_values, refuse_constant

_M = TypeVar("_M", bound=BaseModel)
_MOST_CONTAINERS = 250_000  # ours, not the host's: each costs Python some 200 bytes
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class _Members(dict[str, Any]):
    """An object that remembers which of its names came twice."""

    __slots__ = ("repeated",)

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = [name for name, _ in pairs] if len(self) < len(pairs) else None


def read_response(body: bytes) -> Response:
    try:
        text = body.decode(errors="surrogateescape")  # a fault only where the host looks
        _check_bulk(text)
        data = json.loads(text, parse_constant=refuse_constant, object_pairs_hook=_Members)
        del text
        known = data
        if isinstance(data, _Members):  # the host skips other members without reading them
            known = {name: data[name] for name in Response.model_fields if name in data}
            for name in known:
                if data.repeated and data.repeated.count(name) > 1:
                    raise ValueError(f"duplicate field `{name}`")
        check_values(known)
    except (ValueError, OverflowError, RecursionError) as error:
        cause = TOO_DEEP if isinstance(error, RecursionError) else error
        detail = f"The body is not JSON that the host can read: {cause}."
        raise HostError("reply/json", detail, "invalid JSON-RPC response", body) from None
    return read_as(Response, known, "reply/envelope", "invalid JSON-RPC response", body)


def read_as(model: type[_M], data: Any, rule: str, host_says: str, body: bytes) -> _M:
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        faults = invalid.errors(include_url=False, include_input=False)[:5]
    listed = "; ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'the whole'}: "
        + ("should be an object" if fault["type"] == "model_type" else fault["msg"].lower())
        for fault in faults
    )
    raise HostError(rule, f"The reply has the wrong shape: {listed}.", host_says, body)


def _check_bulk(text: str) -> None:
    if sum(map(text.count, "[{,")) > _MOST_CONTAINERS:
        structure = _STRING.sub("", text)
        if (
            structure.count("[") + structure.count("{") + structure.count(",") // 4
            > _MOST_CONTAINERS
        ):
            raise ValueError("it has too many values for this tool to hold")
