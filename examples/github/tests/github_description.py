"""Checks exchanges with the mock against GitHub's own description of its API.

That is in npm's `@octokit/openapi`, which `make references` installs. The mock gives only the
members that the connector reads, so a reply may lack any, but may have none that is not described.
"""

import json
import os
from functools import cache
from pathlib import Path

from jsonschema import Draft4Validator, validators
from jsonschema.exceptions import ValidationError

PACKAGES = Path(__file__).parents[3] / ".tools/npm/node_modules"
# Any route may give these, and the description lists them for only some.
ANYWHERE = (304, 401, 403, 404, 429, 500, 502, 503)


def is_installed():
    assert PACKAGES.exists() or not os.environ.get("REQUIRE_REFERENCES"), "run `make references`"
    return PACKAGES.exists()


@cache
def description():
    return json.loads((PACKAGES / "@octokit/openapi/generated/api.github.com.json").read_bytes())


def resolved(part):
    while "$ref" in part:
        kind, name = part["$ref"].split("/")[2:]
        part = description()["components"][kind][name]
    return part


def follow(validator, reference, value, _):
    yield from validator.descend(value, resolved({"$ref": reference}))


def of_type(validator, kind, value, schema):
    if not (value is None and schema.get("nullable")):
        yield from Draft4Validator.VALIDATORS["type"](validator, kind, value, schema)


def only_described(validator, members, value, schema):
    if isinstance(value, dict) and (unknown := value.keys() - members.keys()):
        yield ValidationError(f"{sorted(unknown)} are not described")
    yield from Draft4Validator.VALIDATORS["properties"](validator, members, value, schema)


Request = validators.extend(
    Draft4Validator, {"$ref": follow, "type": of_type, "properties": only_described}
)
# With nothing required, a reply may fit several alternatives.
Reply = validators.extend(
    Request, {"required": lambda *_: (), "oneOf": Request.VALIDATORS["anyOf"]}
)


@cache
def operation(method, path):
    def fits(route):
        pairs = zip(route.split("/"), path.split("/"), strict=True)
        return all(part == given or part.startswith("{") for part, given in pairs)

    paths = description()["paths"]
    routes = [route for route in paths if route.count("/") == path.count("/") and fits(route)]
    assert routes, f"GitHub has no {path}"
    return paths[min(routes, key=lambda route: route.count("{"))][method.lower()]


def check(method, path, query, body, status, reply):
    known = operation(method, path.removeprefix("/api/v3"))
    parameters = {one["name"]: one["schema"] for one in map(resolved, known.get("parameters", []))}
    for name, text in query.items():
        assert name in parameters, f"{path} takes no {name}"
        Request(parameters[name]).validate(int(text) if "page" in name else text)
    if body is not None:
        Request(known["requestBody"]["content"]["application/json"]["schema"]).validate(body)
    assert status in ANYWHERE or str(status) in known["responses"], f"{path} gives no {status}"
    if status < 300:
        content = resolved(known["responses"][str(status)])["content"]
        Reply(content["application/json"]["schema"]).validate(reply)


def check_all(log):
    distinct = {json.dumps(one): one for one in log if one[1] != "/api/graphql"}
    for exchange in distinct.values() if is_installed() else ():
        check(*exchange)
