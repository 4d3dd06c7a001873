import json
import random

import jsonschema_rs
import pytest

from hermetic import HermeticError
from hermetic.api import documents, openapi


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def operation(schema, **schemas):
    content = {"content": {"text/csv": {}, "application/json": {"schema": schema}}}
    entry = {"requestBody": content, "responses": {200: content, "4xx": {}, "x-note": 1}}
    document = {"paths": {"/a": {"post": entry}}, "components": {"schemas": schemas}}
    return openapi.operations(documents.checked(document | {"openapi": "3.0.3"}))[0]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"allOf": [ref("Id")], "nullable": True}, None, "b"),
        ({"type": "number", "minimum": 1, "exclusiveMinimum": True, "required": True}, 2, 1),
        ({"maximum": 1, "exclusiveMaximum": False}, 1, 2),
        ({"oneOf": [ref("Id"), ref("Id")], "discriminator": {"propertyName": "a"}}, 1, "a"),
        ({"properties": {"nullable": ref("Id"), "b": False}}, {"nullable": 1}, {"nullable": ""}),
        ({"prefixItems": [ref("Id"), ref("a~1b/allOf/0/properties/Id")]}, [1, "a"], [1, 1]),
    ],
)
def test_a_schema_keeps_its_meaning(schema, good, bad):
    nested = {"allOf": [{"properties": {"Id": {"type": "string"}}}]}
    made = operation(schema, Id={"type": "integer"}, **{"a/b": nested}).body.schema
    check = jsonschema_rs.Draft202012Validator(made).is_valid
    assert (check(good), check(bad)) == (True, False)


def test_each_direction_hides_its_own_properties_at_any_depth():
    properties = {"id": ref("Id"), "key": {"writeOnly": True}, "next": ref("Node")}
    node = {"properties": properties, "required": ["id", "key"]}
    made = operation(ref("Node"), Node=node, Id={"readOnly": True})
    assert made.body.schema["$defs"]["Node"]["required"] == made.body.schema["required"] == ["key"]
    assert list(made.responses["200"]["properties"]) == ["id", "next"]
    assert list(made.responses) == ["200", "4XX"]


def test_a_schema_holds_exactly_the_definitions_that_it_leads_to():
    draw = random.Random(0)
    for _ in range(50):
        edges = {
            f"S{n}": [f"S{m}" for m in draw.sample(range(9), draw.randrange(3))] for n in range(9)
        }
        schemas = {name: {"properties": {to: ref(to) for to in edges[name]}} for name in edges}
        reached = ["S0"]
        for name in reached:
            reached += [to for to in edges[name] if to not in reached]
        assert operation({"items": ref("S0")}, **schemas).body.schema["$defs"].keys() == {*reached}


def test_servers_and_parameters():
    shared = [{"$ref": "#/components/parameters/q"}, {"name": "Accept", "in": "header"}]
    own = {"name": "q", "in": "query", "required": True, "style": "pipeDelimited"}
    document = {
        "servers": [
            {
                "url": "https://{host}/{v}/",
                "variables": {"host": {"default": "a.test"}, "v": {"default": 2}},
            }
        ],
        "paths": {
            "/{id}": {
                "parameters": shared,
                "head": {},
                "get": {"parameters": [own]},
                "put": {"servers": [{"url": "/"}]},
            }
        },
        "components": {"parameters": {"q": {"name": "q", "in": "query"}}},
    }
    get, put = openapi.operations(document)
    assert (get.name, put.name) == ("GET /2/{id}", "PUT /{id}")
    assert [(p.name, p.required, p.separator) for p in get.parameters] == [
        ("id", True, None),
        ("q", True, "|"),
    ]
    assert not put.parameters[1].required


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"items": {"$ref": "https://schemas.test/a.json"}}, "is not fetched"),
        (ref("Missing"), "has nothing at"),
        ({"items": ref("Round")}, "go round"),
        ({"allOf": 3}, "malformed under /a"),
    ],
)
def test_a_broken_schema_is_named(schema, words):
    with pytest.raises(HermeticError, match=f"X_OPENAPI_INVALID.*{words}"):
        operation(schema, Round=ref("Round"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_is_saved(tmp_path, encoding):
    wanted = {"openapi": "3.1.0", "200": ["no", "2030-01-07", True, "é"]}
    yaml = "openapi: 3.1.0\r\n200: [no, 2030-01-07, true, é]\r\n"
    for name, content in (("a.JSON", json.dumps(wanted)), ("a.yml", yaml)):
        (tmp_path / name).write_bytes(content.encode(encoding))
        assert documents.read(tmp_path / name) == wanted


REFUSED = {
    "missing.json": (None, "cannot be read"),
    "cut.json": ("{", "cannot be parsed"),
    "cut.yaml": ("a: [", "cannot be parsed"),
    "old.yaml": ("swagger: '2.0'", "version 3"),
    "deep.json": ("[" * 90_000, "deeper"),
    "deep.yaml": ("- " * 40_000, "deeper"),
    "round.yaml": ("&a [*a]", "deeper"),
    "large.json": (" " * 100_001, "larger"),
    "many.yaml": (
        "- &a0 [1]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)),
        "more than",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(documents, "LARGEST", 100_000)
    monkeypatch.setattr(documents, "MOST_VALUES", 10_000)
    content, words = REFUSED[name]
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(HermeticError, match=f"X_OPENAPI_INVALID.*{words}"):
        documents.read(tmp_path / name)
