"""An app inside the test's own process, standing in for the ones that the host starts."""

from __future__ import annotations

import json
import os
import typing
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from unittest import mock

from .._base.rules import TASK_PAIR
from .._triggers.hooks import restore_item
from .._triggers.spec import TriggerSpec
from .._values.annotations import item_type
from .._values.shapes import Compiler
from ..app import Curupira


class InProcess:
    """Each has a new server, so the SDK itself remembers nothing. The author's globals stay."""

    def __init__(self, app: Curupira, variables: Mapping[str, str]) -> None:
        self._dispatcher, self._variables = app._dispatcher(), variables

    def exchange(self, request: bytes) -> bytes:
        with mock.patch.dict(os.environ, self._variables):
            return self._dispatcher.answer(request) or b""

    def stderr_tail(self) -> str:
        return ""  # it went to the test's own

    def close(self) -> None:
        with mock.patch.dict(os.environ, self._variables):
            self._dispatcher.close()


def typed_item(trigger: TriggerSpec, values: dict[str, str]) -> Any:
    """The item as a hook would get it."""
    if TASK_PAIR not in values:  # then only the annotations say which texts are JSON
        hints: dict[str, Any] = {}
        with suppress(Exception):
            hints = typing.get_type_hints(item_type(trigger._returns, trigger._names))
        decoded = []
        for name in hints.keys() & values.keys():
            takes = Compiler(restoring=True).compile(hints[name], trigger._names).takes
            with suppress(ValueError):
                if type(json.loads(values[name])) in takes - {str}:
                    decoded.append(name)
        values = values | {TASK_PAIR: json.dumps({"json": decoded})}
    return restore_item(values, [(trigger._returns, trigger._names)])
