"""The secrets that some commits add: in a file, a file's name or a message, of any of them."""

from __future__ import annotations

import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..._base.secrecy import Secrets
    from ..git import Git

_POINTER = re.compile(rb"\noid sha256:([0-9a-f]{64})\n")  # to a file in LFS, which a push uploads
_OVERLAP = 80


def added(known: Secrets, git: Git, common: str, base: str | None, commit: str) -> list[str]:
    """Their names. If the base is not known, it is all that the remotes have."""
    if commit == base or not known.in_work():
        return []
    found = known.values_in(_contents(git, common, commit, "--not", base or "--remotes"))
    if found and base:
        found -= known.values_in(_contents(git, common, f"{base}^{{tree}}"))
    return sorted({known.names[value] for value in found})


def _contents(git: Git, common: str, *revisions: str) -> Iterator[bytes]:
    ids = git("rev-list", "--objects", "--no-object-names", "--missing=allow-any", *revisions, "--")
    large, tail = set(), b""
    for piece in git.stream("cat-file", "--batch", "--buffer", feed=ids and f"{ids}\n"):
        large |= {id.decode() for id in _POINTER.findall(tail + piece)}
        tail = piece[-_OVERLAP:]
        yield piece
    for id in large:
        if os.path.isfile(path := os.path.join(common, "lfs", "objects", id[:2], id[2:4], id)):
            with open(path, "rb") as file:
                while piece := file.read(1 << 20):
                    yield piece
