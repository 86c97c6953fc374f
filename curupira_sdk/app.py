"""The object that an author registers triggers and hooks on."""

from __future__ import annotations

import sys

from ._base.rules import MANIFEST_FLAG
from ._rounds.methods import Methods
from ._runtime import stdio
from ._runtime.dispatch import Dispatcher
from ._triggers.registry import Registry, TriggerSpec
from ._triggers.trigger import Trigger
from .errors import RegistrationError, RpcError, SerializationError, ValidationError
from .framing import log
from .server import ExtensionServer, serve_stdio

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from datetime import timedelta
    from typing import Any, TypeVar, overload

    from ._triggers.hook_types import GivesMany, GivesOne, Hooking, Item, Record

    _F = TypeVar("_F", bound=Callable[..., Any])
    _Closer = TypeVar("_Closer", bound=Callable[[], object])

# All but the first and `serve` are here because SDK 0.1.0 offered them from this module.
__all__ = [
    "Curupira",
    "ExtensionServer",
    "RegistrationError",
    "RpcError",
    "SerializationError",
    "ValidationError",
    "serve",
    "serve_stdio",
]


class Curupira:
    """An extension. Register triggers on it, then call `run`.

    Args:
        name: Names the extension to the host, in its manifest and in the ledger.
        version: The extension's own version.
        agents: Passed on in `describe`. Host 0.4.0 ignores it.
        package: The distribution to install, for the manifest. Defaults to `name`.
        executable: Its console script, for the manifest. Defaults to `name`.
    """

    def __init__(
        self,
        *,
        name: str,
        version: str,
        agents: list[dict[str, Any]] | None = None,
        package: str | None = None,
        executable: str | None = None,
    ) -> None:
        self.name = name
        self.version = version
        self.agents = agents or []
        self._package = package
        self._executable = executable
        self._registry = Registry()

    if TYPE_CHECKING:

        @overload
        def trigger(self, func: _F) -> _F: ...

        @overload
        def trigger(
            self,
            *,
            alias: str | None = None,
            key: str | Sequence[str] | Callable[[Any], object] | None = None,
            lease: float | timedelta | None = None,
            repeat_after: float | timedelta | None = None,
            retry_on: type[BaseException] | Sequence[type[BaseException]] = (),
            timeout: float | timedelta | None = None,
            lock: str | Sequence[str] | Callable[[Any], object] | None = None,
            scope: str | Sequence[str] | None = None,
            settings: type | None = None,
            former_key: str | Sequence[str] | None = None,
        ) -> Callable[[_F], _F]: ...

    def trigger(
        self,
        func: _F | None = None,
        *,
        alias: str | None = None,
        key: str | Sequence[str] | Callable[[Any], object] | None = None,
        lease: float | timedelta | None = None,
        repeat_after: float | timedelta | None = None,
        retry_on: type[BaseException] | Sequence[type[BaseException]] = (),
        timeout: float | timedelta | None = None,
        lock: str | Sequence[str] | Callable[[Any], object] | None = None,
        scope: str | Sequence[str] | None = None,
        settings: type | None = None,
        former_key: str | Sequence[str] | None = None,
    ) -> _F | Callable[[_F], _F]:
        """Register a source of items. Its parameters are the automation's settings.

        It may yield items, return a list of them, or return one item or `None` each time it
        is called; sync or async. Durations are seconds or a `timedelta`.

        Args:
            func: The function, when the decorator is used without parentheses.
            alias: The trigger's name; by default the function's, in kebab-case. This is not
                the `x` of `[plugins.x]`, which the host's user chooses.
            key: Run each key once, across restarts: a field, several, or a function of the item.
            lease: How long a started task stays claimed. Two hours by default.
            repeat_after: Run a finished key again after this long, if it is still offered.
            retry_on: Exceptions that will pass. They end the round with one line in the log, and
                never stop the host.
            timeout: The most time that one round, or one hook, may take. By default a round of a
                trigger with a key has ten minutes, and the others have no limit.
            lock: Items with the same value run one at a time, in the source's order. It is a
                field, several, or a function of the item.
            scope: The settings that identify the source. Editing any other repeats no task.
            settings: A dataclass whose fields are settings. A parameter of the trigger or of a
                hook that is annotated with it, or with one of its bases, gets the instance.
            former_key: The field or fields that were the key before `key` became a function.
                Automations may go on writing them as `task_key`.
        """

        def register(function: _F) -> _F:
            try:
                trigger = Trigger(
                    function,
                    _local_names(),
                    alias=alias,
                    key=key,
                    lease=lease,
                    repeat_after=repeat_after,
                    retry_on=retry_on,
                    timeout=timeout,
                    lock=lock,
                    scope=scope,
                    settings=settings,
                    former_key=former_key,
                )
                self._registry.add(trigger)
            except RegistrationError as error:
                error.__traceback__ = None  # our own frames would bury the hint
                raise
            return function

        return register if func is None else register(func)

    if TYPE_CHECKING:

        @overload
        def on_started(
            self, trigger: GivesOne[Record], *, when: str | None = None
        ) -> Hooking[Record]: ...

        @overload
        def on_started(
            self, trigger: GivesMany[Item], *, when: str | None = None
        ) -> Hooking[Item]: ...

        @overload
        def on_started(
            self, trigger: Callable[..., Any] | str, *, when: str | None = None
        ) -> Callable[[_F], _F]: ...

    def on_started(
        self, trigger: Callable[..., Any] | str, *, when: str | None = None
    ) -> Callable[[Any], Any]:
        """Register `hook(item, <settings by name>)` to run before the agent does.

        Raising in it vetoes the task. With `when="name"`, the hook applies only to automations
        in which that setting is not `None`, and the others need none of its secrets.
        """
        return self._hook("on_started", trigger, when)

    if TYPE_CHECKING:

        @overload
        def on_finished(
            self, trigger: GivesOne[Record], *, when: str | None = None
        ) -> Hooking[Record]: ...

        @overload
        def on_finished(
            self, trigger: GivesMany[Item], *, when: str | None = None
        ) -> Hooking[Item]: ...

        @overload
        def on_finished(
            self, trigger: Callable[..., Any] | str, *, when: str | None = None
        ) -> Callable[[_F], _F]: ...

    def on_finished(
        self, trigger: Callable[..., Any] | str, *, when: str | None = None
    ) -> Callable[[Any], Any]:
        """Register `hook(item, <settings by name>)` to run after the agent has ended.

        A parameter annotated `Attempt` says how the agent ended. For a trigger with a key, a
        hook without one is called only for a task that finishes, and a hook that raises is tried
        again in later rounds. `when` is as for `on_started`.
        """
        return self._hook("on_finished", trigger, when)

    def _hook(
        self, event: str, trigger: Callable[..., Any] | str, when: str | None
    ) -> Callable[[_F], _F]:
        triggers = self._registry.hooked_by(event, trigger)

        def register(function: _F) -> _F:
            try:
                for one in triggers:
                    one.add_hook(event, function, _local_names(), when)
            except RegistrationError as error:
                error.__traceback__ = None
                raise
            return function

        return register

    def on_shutdown(self, func: _Closer) -> _Closer:
        """Register `func()` to run as each process ends, before the host can kill it."""
        self._registry.closers.append(func)
        return func

    def param_check(
        self, trigger_name: str, fn: Callable[[dict[str, Any]], Any]
    ) -> Callable[[dict[str, Any]], Any]:
        """Have `fn(settings)` check a trigger's settings, by raising `ValidationError`."""
        self._registry.checks[trigger_name] = fn
        return fn

    def on(self, method: str, handler: Callable[[Any], Any]) -> None:
        """Answer a JSON-RPC method with `handler(params)`. Prefer the typed hooks."""
        self._registry.handlers[method] = handler

    def triggers(self) -> list[TriggerSpec]:
        """The triggers, in the order of their registration.

        Each has `name`, `func`, `is_async`, `parameters`, `return_annotation`,
        `prompt_fields` and `schema`.
        """
        return [TriggerSpec(one) for one in self._registry.triggers.values()]

    def print_manifest(self, manifest_template: str | None = None) -> None:
        """Print the manifest, or a template with `{version}` and `{python}` filled in."""
        if manifest_template is None:
            print(self._manifest(), end="")
        else:
            print(manifest_template.format(python=sys.executable, version=self.version))

    def run(self) -> None:
        """Serve the host on stdin and stdout, or answer `--curupira-print-manifest`."""
        if MANIFEST_FLAG not in sys.argv[1:]:
            if not (self._registry.triggers or self._registry.handlers):
                log(f"{self.name} has no trigger. Put @app.trigger on a function above app.run().")
            stdio.serve(self._dispatcher())
            return
        _, wire = stdio.take_wire()  # the host wants the manifest and nothing else
        wire.write(self._manifest().encode())
        wire.flush()

    def _dispatcher(self) -> Dispatcher:
        """A server with no memory of any other, as in a new process."""
        described = [
            {"trigger_type": spec.name, "prompt_fields": list(spec.prompt_fields)}
            for spec in self._registry.triggers.values()
        ]
        dispatcher = Dispatcher(self.name, self.version, described, self.agents)
        dispatcher.handlers.update(Methods(self._registry, dispatcher).handlers)
        return dispatcher

    def _manifest(self) -> str:
        import re

        from ._base.rules import NAME_CHARACTERS, PROTOCOL_VERSION
        from ._base.toml_text import dumps

        if not self._registry.triggers:
            raise RegistrationError("a manifest needs a trigger: register one with @app.trigger")
        package, version = self._package or self.name, str(self.version)
        launch = {"package": package, "version": version}
        return dumps(
            {
                "manifest_version": 1,
                "name": re.sub(f"[^{NAME_CHARACTERS}]+", "-", self.name),
                "version": version,
                "protocol_version": PROTOCOL_VERSION,
                "runtime": "python",
                "kind": "trigger",
                "trigger_types": list(self._registry.triggers),
                "launch": {"type": "uvx", **launch, "executable": self._executable or self.name},
                "package": {"source": "pip", "name": package, "version": version},
            }
        )


def _local_names() -> dict[str, Any]:
    """The locals of the code that is registering: a postponed annotation may name one."""
    frame = sys._getframe(1)  # noqa: SLF001
    while frame.f_back and frame.f_globals is globals():
        frame = frame.f_back
    return {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)


def serve(target: str) -> None:
    """Protect the wire, then import `"package.module:app"` and run it.

    Use it as the entry point when a library prints as it is imported.
    """
    from importlib import import_module

    module, _, attribute = target.partition(":")
    stdio.take_wire()
    app = getattr(import_module(module), attribute or "app", None)
    if not isinstance(app, Curupira):
        raise RegistrationError(
            f'{target!r} does not name a Curupira app. Write serve("package.module:app").'
        )
    app.run()
