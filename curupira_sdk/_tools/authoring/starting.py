"""How long a plugin takes to start, and whether its launcher is to blame."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise

from ..._base.system.commands import quote_command
from ..._host.faults import HostError
from ..._host.plugins import Plugin
from ..._host.process import Process
from ..._host.session import host_session

_OFFLINE = {"uvx": {"UV_OFFLINE": "1"}, "npx": {"npm_config_offline": "true"}}
_SLOW = 0.25  # seconds. A faster start is left alone.
_TRIES = 2


def measure(plugin: Plugin, timeout: float) -> tuple[float | None, str | None]:
    """The seconds until it answers `initialize`, and the remedy if its launcher wastes them."""
    with plugin.launcher(timeout) as start:
        seconds = _fastest(start, {})
        launcher, *args = plugin.argv
        if seconds is None or seconds < _SLOW or launcher not in _OFFLINE or "--offline" in args:
            return seconds, None
        offline = _fastest(start, _OFFLINE[launcher])
    if offline is None:
        return seconds, f"It cannot start without the network. {_remedy(launcher, args)}"
    if offline > seconds * 0.7:  # then the time is the extension's own
        return seconds, None
    return seconds, f"Offline it starts in {offline * 1000:,.0f} ms. {_remedy(launcher, args)}"


def _fastest(start: Callable[..., Process], variables: Mapping[str, str]) -> float | None:
    times = []
    with suppress(HostError):
        for _ in range(_TRIES):
            began = time.perf_counter()
            with host_session(start(variables), lambda _: None):
                times.append(time.perf_counter() - began)
    return round(min(times), 3) if times else None


def _remedy(launcher: str, args: list[str]) -> str:
    flag = 'put "--offline" first in this plugin\'s args'
    if launcher == "npx":
        return f"npx asks the registry at every start. Now that it has the package, {flag}."
    source = next(iter(_values("--from", args)), "SOURCE")
    extras = [word for value in _values("--with", args) for word in ("--with", value)]
    install = quote_command(["uv", "tool", "install", *extras, source])
    pin = " Offline, a git source must name a full commit hash." if "git+" in source else ""
    return f"uvx asks the package index at every start. Run `{install}` once, and {flag}.{pin}"


def _values(option: str, args: list[str]) -> list[str]:
    apart = [value for name, value in pairwise(args) if name == option]
    return apart + [word.partition("=")[2] for word in args if word.startswith(f"{option}=")]
