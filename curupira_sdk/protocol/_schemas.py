"""The published JSON Schemas, made from the models."""

from __future__ import annotations

import json
from typing import Any

from pydantic import TypeAdapter

from ..manifest import Manifest
from ._behind_wrap import Attempt, HookError
from ._messages import METHODS, Request, Response


def schema_files() -> dict[str, str]:
    """Each file's name and text."""
    types: dict[str, Any] = {"request": Request, "response": Response, "manifest": Manifest}
    types |= {"wrap-attempt": Attempt, "wrap-error": HookError}
    for method, (params, result) in METHODS.items():
        name = method.replace("/", "-")
        types |= {f"{name}.params": params, f"{name}.result": result}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.json": json.dumps(dialect | TypeAdapter(cls).json_schema(), indent=2) + "\n"
        for name, cls in types.items()
    }
