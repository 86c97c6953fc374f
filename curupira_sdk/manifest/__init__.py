"""Read, check and write `curupira-extension.toml`. Nothing here runs the extension."""

from __future__ import annotations

import os
from pathlib import Path

from .._base import toml_text as _write
from .._base.rules import MANIFEST_FILE
from .._toml.read import Document, TomlError
from ._checks import Problem, review
from ._model import Capabilities, ExecutableLaunch, Manifest, NpxLaunch, Package, UvxLaunch

__all__ = [
    "Capabilities",
    "ExecutableLaunch",
    "Manifest",
    "ManifestError",
    "NpxLaunch",
    "Package",
    "Problem",
    "UvxLaunch",
    "check",
    "dumps",
    "load",
    "loads",
]


class ManifestError(ValueError):
    """The manifest has errors. `problems` holds them, and any warnings."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def check(path: str | os.PathLike[str]) -> list[Problem]:
    """Every problem of a manifest, or of the one in a folder, in the order of their lines.

    Of more than 100 errors, or warnings, the rest are only counted.
    """
    return _review(Path(path))[1]


def load(path: str | os.PathLike[str]) -> Manifest:
    """Read a manifest, or the one in a folder. Raises `ManifestError`."""
    return _or_raise(*_review(Path(path)))


def loads(text: str) -> Manifest:
    """Read a manifest's text. Raises `ManifestError`."""
    return _or_raise(*_review(text))


def dumps(manifest: Manifest) -> str:
    """The text that `loads` reads as an equal manifest, unknown keys included."""
    return _write.dumps(manifest.model_dump(exclude_defaults=True))


def _or_raise(manifest: Manifest | None, problems: list[Problem]) -> Manifest:
    if manifest is None:
        raise ManifestError(problems)
    return manifest


def _review(source: Path | str) -> tuple[Manifest | None, list[Problem]]:
    try:
        if isinstance(source, str):
            return review(Document(source), None)
        file = source / MANIFEST_FILE if source.is_dir() else source
        return review(Document.read(file), file.parent)
    except TomlError as error:
        return None, [Problem("error", error.line, None, str(error))]
    except OSError as error:
        fix = f"Give a {MANIFEST_FILE}, or a folder that holds one."
        return None, [Problem("error", None, None, f"{error.strerror}. {fix}")]
