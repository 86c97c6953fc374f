"""The recording file: JSON lines, a header and then one line for each message.

    {"format": "curupira-sdk-recording", "version": 1}
    {"process": "8c1f02ab", "from": "host", "message": {...}}

Every process that the host starts appends to the same file. Bytes that are not a JSON frame
have `"unreadable"`, their length, in place of `"message"`: a secret in them could not be found.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from .._display.text import UsageError

_HEADER = {"format": "curupira-sdk-recording", "version": 1}

Entry = TypedDict(
    "Entry",
    {
        "process": str,
        "from": str,  # "host" or "extension"
        "trigger": NotRequired[str],
        "message": NotRequired[Any],
        "unreadable": NotRequired[int],
    },
)


def open_to_append(path: Path) -> int:
    """Each line is one write to this descriptor, so processes that overlap do not mix."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(path, flags, 0o600)
    except OSError as error:
        raise UsageError(f"cannot write the recording {path}: {error.strerror}.") from None
    if os.fstat(descriptor).st_size == 0:
        append(descriptor, _HEADER)
    return descriptor


def append(descriptor: int, entry: Mapping[str, object]) -> None:
    os.write(descriptor, json.dumps(entry).encode() + b"\n")


def read_entries(path: Path, containing: tuple[str, ...] = ("",)) -> Iterator[Entry]:
    """The entries whose line has one of the given texts."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            _check_header(path, file.readline())
            for number, line in enumerate(file, 2):
                if not line.strip() or not any(text in line for text in containing):
                    continue
                entry = None
                with suppress(ValueError, RecursionError):
                    entry = json.loads(line)
                if isinstance(entry, dict) and {"process", "from"} <= entry.keys():
                    yield cast(Entry, entry)
                elif entry != _HEADER and line.endswith("\n"):  # a last line may be half written
                    raise UsageError(f"{path}:{number} is not a recorded message. Record it again.")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot read the recording {path}: {error}") from None


def _check_header(path: Path, line: str) -> None:
    header = None
    with suppress(ValueError, RecursionError):
        header = json.loads(line)
    if not isinstance(header, dict) or header.get("format") != _HEADER["format"]:
        raise UsageError(f"{path} is not a recording of `curupira-sdk record`. Name another file.")
    if header.get("version") != _HEADER["version"]:
        raise UsageError(f"{path} has version {header.get('version')}. Upgrade curupira-sdk.")
