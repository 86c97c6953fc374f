"""The checks that are not part of the host's own sequence."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for

from .. import manifest
from .._base.rules import MANIFEST_FILE
from .._host.faults import HostError
from .._host.process import Process
from .._host.references import dangling
from .._host.session import raw_session
from ..protocol import Response
from ._cases import Case

_PATIENCE = 3.0  # these need no work, and a silence must not cost a whole timeout each


def probe(case: Case, process: Process) -> HostError | None:
    try:
        with raw_session(process, lambda _: None) as session:
            if case.steps[0].method != "initialize":
                session.initialize()
                process.timeout = min(process.timeout, _PATIENCE)
            for step in case.steps:
                if step.close_input:
                    session.where = "the end of stdin"
                    process.close_input()
                    if not process.wait(process.timeout):
                        raise HostError(case.id, f"It still ran {process.timeout:g} s later.")
                    continue
                if _kind(session.send(step.method, step.params)) not in step.expect:
                    wanted = " or ".join(step.expect)
                    raise HostError(case.id, f"The reply has no {wanted}.", sent=session.body)
    except HostError as error:
        error.rule, error.host_says = case.id, ""
        return error
    return None


def _kind(reply: Response) -> str | None:
    if reply.error is not None:
        return "error"
    return None if reply.result is None else "result"


def check_schema(schema: Any) -> HostError | None:
    if not isinstance(schema, (dict, bool)):
        return HostError("schema/valid", "The schema is not an object.")
    try:
        named = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
        dialect: Any = (
            validator_for(schema, Draft202012Validator) if named else Draft202012Validator
        )
        dialect.check_schema(schema)
    except SchemaError as error:
        return HostError("schema/valid", f"At {error.json_path}: {error.message}.")
    except RecursionError:
        return HostError("schema/valid", "The schema is nested too deeply to check.")
    if lost := dangling(schema):
        return HostError("schema/valid", f"The $ref {lost[0]} points at nothing.")
    return None


def check_manifest(file: Path, described: list[str]) -> HostError | None:
    try:
        listed = manifest.load(file).trigger_types
    except manifest.ManifestError as error:
        return HostError("manifest/agrees", f"{MANIFEST_FILE} has errors:\n{error}")
    if set(listed) == set(described):
        return None
    detail = f"{MANIFEST_FILE} lists {', '.join(listed)}; describe gives {', '.join(described)}."
    return HostError("manifest/agrees", detail)
