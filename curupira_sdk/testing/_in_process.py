"""An app inside the test's own process, standing in for the ones that the host starts."""

from __future__ import annotations

import json
import os
import typing
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from unittest import mock

from .._triggers.task_pair import Stamped
from .._triggers.trigger import Trigger
from .._values.annotations import item_type
from .._values.restoring import restore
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


def typed_item(trigger: Trigger, values: dict[str, str]) -> Any:
    """The item as a hook would get it."""
    task = Stamped.from_pairs(values)
    if not task.members:  # then only the annotations say which texts are JSON
        hints: dict[str, Any] = {}
        with suppress(Exception):
            hints = typing.get_type_hints(item_type(trigger.returns, trigger.names))
        decoded = []
        for name in hints.keys() & values.keys():
            takes = Compiler(restoring=True).compile(hints[name], trigger.names).takes
            with suppress(ValueError):
                if type(json.loads(values[name])) in takes - {str}:
                    decoded.append(name)
        task.members["json"] = decoded
    return restore(task.texts, task.members, [(trigger.returns, trigger.names)])
