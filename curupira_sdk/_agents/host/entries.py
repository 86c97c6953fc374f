"""An automation of the host's settings, and which one a table is. The host sends no name."""

from __future__ import annotations

import os

from ..._base.digest import digest
from ..._base.rules import DEFAULTS_KEY, TOML_DATE, is_finite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


class Entry:
    """It holds none of the table's values, since some are secrets."""

    def __init__(
        self,
        name: str,
        trigger_type: str,  # with its plugin's alias
        repository: str,  # its alias
        outline: str,  # a hash of those two and the prompt
        fingerprint: str,  # a hash of the whole table
        checkout: str,  # the repository's clone
        shared: bool,  # its tasks work in that, and get no worktree
        hides_refusals: bool,  # its agent then exits with 0, and its tasks may not change nothing
    ) -> None:
        self.name, self.trigger_type, self.repository = name, trigger_type, repository
        self.outline, self.fingerprint = outline, fingerprint
        self.checkout, self.shared, self.hides_refusals = checkout, shared, hides_refusals

    def __repr__(self) -> str:
        return f"Entry({vars(self)})"

    def worktrees(self) -> str:
        return os.path.join(os.path.realpath(f"{self.checkout}.worktrees"), self.name)

    def worktree(self, task_id: str) -> str:
        """Where the host would make that task's."""
        from ..._base.identity import worktree_suffix

        name = f"{self.trigger_type.replace('/', '-')}-{worktree_suffix(task_id)}"
        return os.path.join(self.worktrees(), name)


def matching(entries: Iterable[Entry], table: dict[str, Any]) -> Entry | None:
    """`table` is as `validate` gets it or gives it back. Of twins, this is the first by name."""
    wanted = outline(table)
    alike = [entry for entry in entries if entry.outline == wanted]
    if len(alike) > 1:
        wanted = fingerprint(table)
        alike.sort(key=lambda entry: entry.fingerprint != wanted)
    return alike[0] if alike else None


def outline(table: dict[str, Any]) -> str:
    return digest([_plain(table.get(key)) for key in ("trigger_type", "repository", "prompt")])


def fingerprint(table: dict[str, Any]) -> str:
    """The same for a table in the file, on the wire, and with what `validate` has added."""
    added = table.get(DEFAULTS_KEY)
    added = added if type(added) is list else ()
    return digest(_plain({k: v for k, v in table.items() if k not in added and k[:1] != "_"}))


def _plain(value: Any) -> Any:
    """Without what the host's TOML reader and JSON may spell in another way than Python's."""
    if type(value) is dict and TOML_DATE not in value:
        return {key: _plain(part) for key, part in value.items()}
    if type(value) is list:
        return [_plain(part) for part in value]
    if type(value) is str:
        return value.replace("\r\n", "\n")
    if type(value) is float:
        return value if is_finite(value) else None
    if value is None or isinstance(value, int):
        return value
    moment = str(value[TOML_DATE]) if type(value) is dict else value.isoformat()
    return "".join(filter(str.isdigit, moment))[:12].rstrip("0")  # seconds may be left out
