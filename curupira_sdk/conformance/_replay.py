"""Sending a recording's requests to an extension, and showing how its replies differ."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from .._base.redaction import MASK, VARIABLES_MEMBER, redact, remember
from .._base.rules import DEFAULTS_KEY
from .._base.schemas import map_strings
from .._display.text import UsageError, printable
from .._host.automations import on_the_wire, typed_value
from .._host.faults import HANG, HostError
from .._host.plugins import Plugin
from .._host.process import Process
from .._host.session import raw_session
from .._toml.read import TOO_DEEP, is_too_deep
from ._cases import Case
from ._masking import MARKER
from ._recording import read_entries
from ._results import Report, Result
from ._runner import Options, with_scratch_state

_ABSENT: Any = object()
_FIX = "If the change is meant, record again. Leave out a field that always changes with --ignore."


@dataclass
class _Exchange:
    method: str
    params: Any
    reply: Any = None  # None: the recorded process gave none that could be read

    @property
    def has_effects(self) -> bool:
        previews = isinstance(self.params, dict) and self.params.get("preview") is True
        is_real_poll = self.method == "trigger/poll" and not previews
        return is_real_poll or self.method.startswith("trigger/on")


def replay(plugin: Plugin, path: Path, options: Options, ignored: Container[str]) -> Report:
    report = Report(printable(plugin.label), replay=True, hooks=options.hooks)
    processes = _read_processes(path)
    allowed = [options.hooks or not any(e.has_effects for e in one) for one in processes]
    variables = {
        f"${name}": text.strip() for name, text in {**os.environ, **plugin.variables}.items()
    }
    for exchanges, is_allowed in zip(processes, allowed, strict=True):
        for exchange in exchanges if is_allowed else ():
            exchange.params = _unmask(exchange.params, variables | options.typed)
            exchange.reply = _unmask(exchange.reply, variables | options.typed)
    hung = False
    with (
        with_scratch_state(plugin) as scratch,
        scratch.launcher(options.timeout) as start,
    ):
        for number, (exchanges, is_allowed) in enumerate(zip(processes, allowed, strict=True), 1):
            methods = dict.fromkeys(exchange.method for exchange in exchanges)
            rule = printable(f"The replies to {', '.join(methods)} are as recorded.")
            case = Case(f"replay/process-{number}", "must", "replay", rule, _FIX)
            if hung or not is_allowed:
                why = "an earlier process hung" if is_allowed else "it needs --hooks"
                report.results.append(Result(case, "not-run", why_not_run=why))
                continue
            options.progress(case.id)
            faults = _replay_process(start(), exchanges, ignored)
            hung = any(fault.rule == HANG for fault in faults)
            if "trigger/onStarted" in methods:
                report.tasks += 1
            report.results.append(Result(case, "failed" if faults else "passed", faults[:5]))
    return report


def _read_processes(path: Path) -> list[list[_Exchange]]:
    processes: dict[str, list[_Exchange]] = {}
    for entry in read_entries(path):
        exchanges, message = processes.setdefault(str(entry["process"]), []), entry.get("message")
        if not isinstance(message, dict):
            continue
        if is_too_deep(message):
            raise UsageError(f"a message in {path} is {TOO_DEEP}.")
        if entry["from"] == "host":
            exchanges.append(_Exchange(str(message.get("method")), message.get("params")))
        elif exchanges and exchanges[-1].reply is None:
            exchanges[-1].reply = {name: message.get(name) for name in ("result", "error")}
    if not any(processes.values()):
        raise UsageError(f"{path} holds no request. Run the host through `curupira-sdk record`.")
    return [exchanges for exchanges in processes.values() if exchanges]


def _unmask(message: Any, typed: dict[str, str]) -> Any:
    def given(found: re.Match[str]) -> str:
        if (name := found[1].removesuffix(":toml")) not in typed:
            how = "in the environment" if name.startswith("$") else f"with --set {name}=VALUE"
            raise UsageError(f"the recording masks {name}. Supply it {how}.")
        remember(typed[name])
        return typed[name]

    def unmask(text: str) -> Any:
        whole = MARKER.fullmatch(text)
        if whole and whole[1].endswith(":toml"):
            return on_the_wire(typed_value(given(whole)))
        return MARKER.sub(given, text)

    return map_strings(message, unmask)


def _replay_process(
    process: Process, exchanges: list[_Exchange], ignored: Container[str]
) -> list[HostError]:
    faults = []
    try:
        with raw_session(process, lambda _: None) as session:
            for number, exchange in enumerate(exchanges, 1):
                session.subject = f"request {number}"
                response = session.send(exchange.method, exchange.params)
                error = response.error and response.error.model_dump(exclude_unset=True)
                reply = {"result": response.result, "error": error}
                recorded = exchange.reply or {"result": _ABSENT, "error": None}
                _drop_unrecorded_marks(recorded, reply)
                if lines := list(_differences(recorded, reply, "", ignored)):
                    faults.append(fault := HostError("replay", "\n".join(lines[:10])))
                    fault.where = printable(session.where)
    except HostError as error:
        if exchange.reply is not None:  # else it failed at this point in the recording too
            faults.append(error)
    return faults


def _drop_unrecorded_marks(recorded: Any, reply: Any) -> None:
    """What the SDK adds to a reply is no change in an extension, and older recordings lack it."""
    with suppress(TypeError, KeyError):
        if VARIABLES_MEMBER not in recorded["result"]:
            del reply["result"][VARIABLES_MEMBER]
    with suppress(TypeError, KeyError):  # then it is not a reply with that mark
        if DEFAULTS_KEY not in recorded["result"]["configuration"]:
            del reply["result"]["configuration"][DEFAULTS_KEY]


def _differences(was: Any, now: Any, path: str, ignored: Container[str]) -> Iterator[str]:
    old, new = (_item(was), _item(now)) if path == "result.values" else (None, None)
    if old is not None and new is not None:
        was, now = old, new
        if [name for name in old if name in new] != [name for name in new if name in old]:
            yield f"{path}: the fields were in the order {list(old)}, and are now {list(new)}"
    if isinstance(was, dict) and isinstance(now, dict):
        for name in {**was, **now}:
            if name not in ignored:
                pair = was.get(name, _ABSENT), now.get(name, _ABSENT)
                yield from _differences(*pair, f"{path}.{name}".lstrip("."), ignored)
    elif isinstance(was, list) and isinstance(now, list):
        for index, pair in enumerate(zip_longest(was, now, fillvalue=_ABSENT)):
            yield from _differences(*pair, f"{path}[{index}]", ignored)
    elif isinstance(was, str) and isinstance(now, str) and MASK in was:
        if redact(was) != redact(now):
            yield f"{path}: was {_show(was)}, is now {_show(now)}"
    elif type(was) is not type(now) or was != now:
        yield f"{path}: was {_show(was)}, is now {_show(now)}"


def _item(values: Any) -> dict[str, Any] | None:
    try:
        item = {pair["key"]: pair["value"] for pair in values}
    except (TypeError, KeyError):
        return None
    return item if len(item) == len(values) else None


def _show(value: Any) -> str:
    return "absent" if value is _ABSENT else printable(json.dumps(value, ensure_ascii=False), 150)
