"""A secret is found however its schema leads to it."""

import json
import subprocess
import sys

import pytest

from curupira_sdk._base.schemas import replace_secrets
from curupira_sdk._host.references import linked
from curupira_sdk.conformance._masking import Masker
from curupira_sdk.conformance._probes import check_schema
from tests.support.tools import cli, request, write_extension

SECRET = {"type": "string", "writeOnly": True}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def login(schema, **more):
    return {"properties": {"login": schema, "user": {"type": "string"}}, **more}


def defined(reference, name, target=SECRET):
    return login({"$ref": reference}, **{"$defs": {name: target}})


POINTERS = {
    "percent": defined("#/$defs/Box%3CText%3E", "Box<Text>"),
    "utf-8": defined("#/%24defs/a%C3%A7%C3%A3o", "ação"),
    "tilde": defined("#/$defs/a~1b~01%25", "a/b~1%"),
    "index": defined("#/$defs/a/anyOf/1", "a", {"anyOf": [{}, SECRET]}),
    "elsewhere": login({"$ref": "#/parts/a"}, parts={"a": {"$ref": "#/parts/b"}, "b": SECRET}),
    "cycle": defined("#/$defs/a", "a", {"anyOf": [{"$ref": "#/$defs/a"}, SECRET]}),
    "unevaluated": {"properties": {"user": {}}, "unevaluatedProperties": SECRET},
    "dependent": {"dependentSchemas": {"user": login(SECRET)}},
}
SCHEMAS = POINTERS | {
    "anchor": defined("#token", "a", SECRET | {"$anchor": "token"}),
    "dynamic": login({"$dynamicRef": "#t"}, **{"$defs": {"a": SECRET | {"$dynamicAnchor": "t"}}}),
    "id": defined("token.json", "a", SECRET | {"$id": "token.json"}),
    "own-id": defined("urn:acme:s#/$defs/a", "a") | {"$id": "urn:acme:s"},
    "inner-base": login({"$id": "urn:acme:in", "$ref": "#/$defs/a", "$defs": {"a": SECRET}}),
    "draft-7": login(
        {"$ref": "#t"}, definitions={"a": SECRET | {"$id": "#t"}}, **{"$schema": DRAFT_7}
    ),
}
TABLE = {"user": "ana", "login": "kept-from-view"}


def recorded(schema, table=TABLE):
    masker = Masker()
    masker.learn("items", {"result": {"schema": schema}})
    return masker.mask("items", {"params": {"configuration": table}})["params"]["configuration"]


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_tools_find_the_secret_and_call_the_schema_valid(name):
    schema = SCHEMAS[name]
    assert replace_secrets(linked(schema), TABLE, lambda *_: None) == {"user": "ana"}
    assert recorded(schema) == {"user": "ana", "login": "<masked:login>"}
    assert check_schema(schema) is None


@pytest.mark.parametrize("name", POINTERS)
def test_the_serving_path_follows_any_pointer(name):
    assert replace_secrets(POINTERS[name], TABLE, lambda *_: None) == {"user": "ana"}


@pytest.mark.parametrize(
    "array",
    [
        {"items": [SECRET]},
        {"items": [], "additionalItems": SECRET},
        {"contains": SECRET},
        {"unevaluatedItems": SECRET},
    ],
)
def test_a_secret_is_found_in_any_kind_of_array(array):
    assert recorded(login(array), {"login": ["kept-from-view"]}) == {"login": ["<masked:login.0>"]}


@pytest.mark.parametrize("reference", ["#/$defs/none", "#none", "#/required/x", "other.json"])
def test_what_a_lost_reference_describes_is_masked(reference):
    schema = login({"$ref": reference}, required=["login"])
    assert recorded(schema) == {"user": "ana", "login": "<masked:login>"}
    fault = check_schema(schema)
    assert (fault and fault.detail) == (
        f"The $ref {reference} points at nothing." if reference[0] == "#" else None
    )


def test_a_default_that_looks_like_a_reference_is_data():
    assert check_schema(login({"default": {"$ref": "#/nowhere"}})) is None


@pytest.mark.parametrize("odd", [{"$id": 1}, {"allOf": 1}, {"$defs": []}, {"$schema": []}])
def test_a_malformed_keyword_hides_no_secret(odd):
    assert recorded(odd | POINTERS["elsewhere"])["login"] == "<masked:login>"


@pytest.mark.slow
def test_record_and_inspect_follow_an_anchor(tmp_path):
    source = f"""
        result = {{"schema": {SCHEMAS["anchor"]}, "prompt_fields": []}}
        server = ExtensionServer(name="x", version="1", triggers=[{{"trigger_type": "items"}}])
        server.on("trigger/schema", lambda _: result)
        app.run = lambda: serve_stdio(server)
    """
    script, file = write_extension(tmp_path, source), tmp_path / "session.jsonl"
    params = {"trigger_type": "items", "configuration": TABLE}
    for body in (request("trigger/schema", params | {"configuration": {}}), request("x", params)):
        argv = [sys.executable, "-m", "curupira_sdk", "record", "-o", file, script]
        subprocess.run(argv, input=b"%08x%b" % (len(body), body), check=True, capture_output=True)
    assert "kept-from-view" not in file.read_text() and '"ana"' in file.read_text()
    (extension,) = json.loads(cli("inspect", script, "--format", "json").stdout)["extensions"]
    setting = extension["triggers"][0]["settings"][0]
    assert (setting["type"], setting["secret"]) == ("string", True)
