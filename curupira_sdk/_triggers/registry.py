"""All that an author has registered, and the view of it that SDK 0.1.0 offered."""

from __future__ import annotations

import inspect
from types import NoneType

from .._base.rules import did_you_mean
from ..errors import RegistrationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .settings import ParameterSpec
    from .trigger import Trigger


class Registry:
    def __init__(self) -> None:
        self.triggers: dict[str, Trigger] = {}
        self.checks: dict[str, Callable[[dict[str, Any]], Any]] = {}  # by trigger name
        self.handlers: dict[str, Callable[[Any], Any]] = {}  # by JSON-RPC method
        self.closers: list[Callable[[], Any]] = []

    def add(self, trigger: Trigger) -> None:
        if trigger.name in self.triggers:
            raise RegistrationError(
                f"two triggers are called {trigger.name!r}: give one of them another alias="
            )
        self.triggers[trigger.name] = trigger

    def hooked_by(self, event: str, wanted: Callable[..., Any] | str) -> list[Trigger]:
        """The triggers that a hook's decorator names. One function may be several."""
        if found := [one for one in self.triggers.values() if wanted in (one.func, one.name)]:
            return found
        name = getattr(wanted, "__name__", str(wanted))
        raise RegistrationError(
            f"{name!r} is not a trigger of this app.{did_you_mean(name, self.triggers)} "
            f"Write @app.{event}(the_trigger), below the trigger."
        )


class TriggerSpec:
    """A registered trigger, to read."""

    def __init__(self, trigger: Trigger) -> None:
        self._trigger = trigger
        self.name, self.func = trigger.name, trigger.func

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TriggerSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self._trigger)

    @property
    def is_async(self) -> bool:
        inner = self._trigger.inner
        return any(
            inspect.iscoroutinefunction(code) or inspect.isasyncgenfunction(code)
            for code in (self.func, inner, type(inner).__call__)
        )

    @property
    def parameters(self) -> tuple[ParameterSpec, ...]:
        return tuple(self._trigger.settings.parameters)

    @property
    def return_annotation(self) -> Any:
        from typing import Any

        try:
            annotation = self._trigger.names.evaluate(self._trigger.returns)
        except Exception:
            return Any
        return {inspect.Signature.empty: Any, None: NoneType}.get(annotation, annotation)

    @property
    def prompt_fields(self) -> tuple[str, ...]:
        return self._trigger.prompt_fields

    @property
    def schema(self) -> dict[str, Any]:
        return self._trigger.schema
