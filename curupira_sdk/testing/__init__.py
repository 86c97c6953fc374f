"""Test an extension against a model of the host, with no host or agent."""

from typing import TYPE_CHECKING

from .._host.faults import HostError

if TYPE_CHECKING:
    from ._fake_forge import FakeForge
    from ._fake_host import FakeHost, Task
else:

    def __getattr__(name: str) -> object:
        """On first use, since every pytest run imports this package for its plugin."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        module = "._fake_forge" if name == "FakeForge" else "._fake_host"
        return getattr(import_module(module, __name__), name)


__all__ = ["FakeForge", "FakeHost", "HostError", "Task"]
