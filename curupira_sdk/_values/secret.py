"""The type of a setting that must not be shown."""

from __future__ import annotations

import os

from .._base.redaction import MASK, declare_variable, remember
from ..errors import ValidationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Secret:
    """A setting whose value never shows in a repr, an error, a log line or a schema."""

    __slots__ = ("_value", "_variable")

    def __init__(self, value: str) -> None:
        self._value = value
        self._variable: str | None = None
        remember(value)

    @classmethod
    def env(cls, name: str) -> Secret:
        """A default that is read from the environment variable `name`, off the wire.
        The launcher keeps that variable from agents."""
        declare_variable(name)
        secret = cls("")
        secret._variable = name
        return secret

    def get_secret_value(self) -> str:
        """The text itself, for the one place that needs it."""
        if self._variable is None:
            return self._value
        if not (value := os.environ.get(self._variable)):
            raise ValidationError(
                f"the environment variable {self._variable} is not set, or is empty. "
                "Export it before you start the host, or put it under [environment.vars]."
            )
        remember(value)
        return value

    def __repr__(self) -> str:
        return f"Secret.env({self._variable!r})" if self._variable else f"Secret({MASK!r})"

    def __str__(self) -> str:
        return MASK

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Secret):
            return NotImplemented
        return (self._value, self._variable) == (other._value, other._variable)

    def __hash__(self) -> int:
        return hash((self._value, self._variable))

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> Any:
        from pydantic_core import core_schema as core

        text = core.str_schema(metadata={"pydantic_js_updates": {"writeOnly": True}})
        read = core.no_info_after_validator_function(cls, text)
        return core.json_or_python_schema(
            read,
            core.union_schema([core.is_instance_schema(cls), read]),
            serialization=core.to_string_ser_schema(),
        )


def variable_of(secret: Secret) -> str | None:
    return secret._variable  # noqa: SLF001 (not part of the public class)
