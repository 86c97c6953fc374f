"""The manifest's shape. Descriptions and examples feed the schema, the docs and the errors."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from .._base.rules import NAME_CHARACTERS


def _about(description: str, example: Any, **rules: Any) -> Any:
    return Field(description=description, examples=[example], **rules)


_Args = Annotated[list[str], _about("More arguments for the extension.", ["--quiet"])]
_Pin = Annotated[str | None, _about("The exact version to run.", "1.0.0")]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow")


class UvxLaunch(_Table):
    """A Python package, started by `uvx`."""

    type: Annotated[Literal["uvx"], _about("The launcher.", "uvx")]
    package: Annotated[str, _about("The distribution to install.", "acme-tasks")]
    executable: Annotated[str, _about("Its console script.", "acme-tasks")]
    version: _Pin = None
    args: _Args = []


class NpxLaunch(_Table):
    """An npm package, started by `npx`."""

    type: Annotated[Literal["npx"], _about("The launcher.", "npx")]
    package: Annotated[str, _about("The package to install.", "@acme/tasks")]
    version: _Pin = None
    bin: Annotated[str | None, _about("Which of its commands to run.", "acme-tasks")] = None
    args: _Args = []


class ExecutableLaunch(_Table):
    """A program that is already installed."""

    type: Annotated[Literal["executable"], _about("The launcher.", "executable")]
    program: Annotated[str, _about("Its name on PATH, or its path.", "acme-tasks")]
    args: _Args = []


class Package(_Table):
    """Where the extension was installed from."""

    source: Annotated[str, _about("The kind of registry.", "pip")]
    name: Annotated[str, _about("The package's name there.", "acme-tasks")]
    version: Annotated[str | None, _about("The package's version.", "1.0.0")] = None


class Capabilities(_Table):
    """What the extension says that it needs. It is not confined to that."""

    permissions: Annotated[list[str], _about("Free-form names.", ["network"])] = []


class Manifest(_Table):
    """A `curupira-extension.toml` that the host can install and use."""

    manifest_version: Annotated[int, _about("Always 1.", 1, ge=1, le=1)]
    name: Annotated[
        str,
        _about(
            "Letters, digits, `_` and `-`. It names the extension's folder.",
            "acme-tasks",
            pattern=f"^[{NAME_CHARACTERS}]+$",
            max_length=255,
        ),
    ]
    version: Annotated[str, _about("The extension's version.", "1.0.0")]
    protocol_version: Annotated[int, _about("Always 2.", 2, ge=2, le=2)]
    runtime: Annotated[
        Literal["python", "node", "executable"],
        _about("What it runs on: `python`, `node` or `executable`.", "python"),
    ]
    kind: Annotated[
        Literal["trigger", "both"],
        _about("`trigger` or `both`. The host treats the two alike.", "trigger"),
    ]
    trigger_types: Annotated[
        list[Annotated[str, Field(pattern="^[^/]*$")]],
        _about("The local names that `describe` gives.", ["tickets"], min_length=1),
    ]
    agent_providers: Annotated[list[str], _about("Must be empty.", [], max_length=0)] = []
    launch: Annotated[
        UvxLaunch | NpxLaunch | ExecutableLaunch,
        Field(description="How to start it.", discriminator="type"),
    ]
    package: Annotated[Package | None, Field(description="Where it came from.")] = None
    capabilities: Annotated[Capabilities | None, Field(description="What it needs.")] = None


LAUNCHES: dict[str, type[BaseModel]] = {
    "uvx": UvxLaunch,
    "npx": NpxLaunch,
    "executable": ExecutableLaunch,
}


def launcher_of(document: dict[str, Any]) -> str:
    """The `type` under [launch]; empty if that is missing, or no string."""
    launch = document.get("launch")
    launcher = launch.get("type") if isinstance(launch, dict) else None
    return launcher if isinstance(launcher, str) else ""


def model_of(table: str, document: dict[str, Any]) -> type[BaseModel] | None:
    """The model of a top-level table; of the document itself for the empty name."""
    if table == "launch":
        return LAUNCHES.get(launcher_of(document))
    models: dict[str, type[BaseModel]] = {
        "": Manifest,
        "package": Package,
        "capabilities": Capabilities,
    }
    return models.get(table)
