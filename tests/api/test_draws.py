import struct
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random
from typing import Literal
from uuid import UUID

import jsonschema
import pydantic
import pytest

from hermetic import HermeticError
from hermetic.api import draws, validation
from hermetic.api.draws.shrinking import shrink
from hermetic.api.operations import Body, Operation, Parameter

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def bodies(schema, count=16, seed=1, media="application/json"):
    operation = Operation("POST", "/", body=Body(media, schema, True))
    return [call.body for call in draws.calls(operation, seed, count)]


def values(schema, count=16):
    return [body["x"] for body in bodies(record(["x"], x=schema), count)]


def test_the_seed_is_fnv_1a_and_replays():
    assert [draws.seed_of(name) for name in ("", "foobar")] == [0x811C9DC5, 0xBF9CF968]
    schema = record(a=TEXT, b=WHOLE, c=TEXT)
    assert bodies(schema) == bodies(schema) != bodies(schema, seed=2)


def test_bounds_come_first():
    schema = record(
        ["text", "n"],
        text=TEXT | {"minLength": 2, "maxLength": 9},
        n=WHOLE | {"exclusiveMinimum": 3, "maximum": 100, "multipleOf": 3},
        tags={"type": "array", "items": TEXT, "maxItems": 4, "uniqueItems": True},
    )
    found = [(len(b["text"]), b["n"], "tags" in b and len(b["tags"])) for b in bodies(schema, 4)]
    assert found == [(2, 6, False), (9, 99, 4), (2, 6, 0), (9, 99, False)]


def test_without_bounds_it_draws_what_columns_cannot_hold():
    assert {0, -1, 2**31, 2**31 - 1, -(2**31) - 1, 2**63} <= set(values(WHOLE))
    assert values(WHOLE | {"format": "int32"})[:2] == [-(2**31), 2**31 - 1]
    texts = values({"type": ["string", "null"]})
    assert {"", "a\0b", "é漢😀ß", None} <= set(texts)
    assert len(zlib.compress(texts[1].encode())) > 1500


def test_each_member_of_enums_and_unions_is_drawn():
    assert set(values({"enum": list(range(14))})) == set(range(14))
    kinds = [record(["kind"], kind={"enum": [f"{k}1", f"{k}2", f"{k}3"]}) for k in "abc"]
    assert len({each["kind"] for each in values({"oneOf": kinds})}) == 9
    assert {type(each) for each in values({}, 32)} >= {str, int, bool, dict, list, type(None)}


class Folder(pydantic.BaseModel):
    name: str = pydantic.Field(pattern=r"^[a-z][a-z0-9-]*$", min_length=9, max_length=40)
    home: pydantic.HttpUrl
    key: pydantic.UUID4
    ownerEmail: str
    price: Decimal = pydantic.Field(gt=0, max_digits=5, decimal_places=2)
    state: Literal["", "open", "shut"] = "shut"
    starts: datetime | None = None
    ends: date | None = None
    pair: tuple[int, UUID] | None = None
    sizes: dict[str, int] = {}
    children: list["Folder"] = []
    parent: "Folder | None" = None


def test_minimal_and_full_are_plausible():
    schema = Folder.model_json_schema()
    least, most = draws.minimal(schema), draws.full(schema)
    assert [*least] == schema["$defs"]["Folder"]["required"]
    assert [*most] == [*Folder.model_fields]
    folder = Folder.model_validate(most)
    assert (folder.ownerEmail, folder.home.host) == ("sample1@example.com", "example.com")
    assert abs(folder.starts - datetime.now(UTC)).total_seconds() <= 3600
    assert folder.ends > folder.starts.date()
    assert (folder.state, len(folder.children), len(folder.sizes)) == ("shut", 1, 1)
    assert most["parent"] == least
    assert {len(each["name"]) for each in bodies(schema, 2)} == {9, 40}
    assert draws.minimal(TEXT | {"examples": ["SKU-1"]}) == "SKU-1"


def test_files_are_real():
    upload = {"type": "string", "format": "binary"}
    made = draws.full(record(photo=upload, csv_file=upload, inline=TEXT | {"format": "byte"}))
    assert made["csv_file"].startswith(b"name,")
    assert made["inline"].startswith("iVBOR")
    width, height = struct.unpack(">II", made["photo"][16:24])
    assert len(zlib.decompressobj().decompress(made["photo"][41:])) == (1 + 3 * width) * height


def test_only_what_http_can_carry_is_drawn():
    nullable = {"type": ["string", "null"]}
    places = [Parameter(p, p, nullable, p == "path") for p in ("path", "query", "header", "cookie")]
    own = Parameter("Authorization", "header", TEXT, True)
    calls = draws.calls(Operation("GET", "/{path}", (*places, own)), 1, 16)
    assert all(call.path["path"] and None not in call.flat().values() for call in calls)
    assert all(
        text.isprintable() and text.isascii() for call in calls for text in call.header.values()
    )
    assert {"query": "a\0b"} in [call.query for call in calls]
    assert not any("Authorization" in call.header for call in calls)
    form = bodies(record(["a"], a=nullable, b=nullable), media="multipart/form-data")
    assert all("a" in each and None not in each.values() for each in form)


@pytest.mark.parametrize(
    "impossible",
    [
        WHOLE | {"minimum": 2, "maximum": 1},
        TEXT | {"minLength": 10**9},
        {"type": "array", "minItems": 10**9},
        {"$ref": "#"},
        {"allOf": [TEXT, WHOLE]},
    ],
)
def test_a_schema_that_refuses_every_draw_names_the_field(impossible):
    schema = record(["a", "b"], a=TEXT, b=impossible)
    assert draws.minimal(schema) is None
    with pytest.raises(HermeticError, match=r"X_CONTRACT_DRIFT: .* every draw of b\n"):
        bodies(schema)
    assert draws.full(schema | {"required": []})["a"]


def test_no_reference_is_read_from_elsewhere(tmp_path):
    (outside := tmp_path / "text.json").write_text('{"type": "string"}')
    for schema in ({"$ref": outside.as_uri()}, {"type": "text"}):
        with pytest.raises(HermeticError, match="X_CONTRACT_SCHEMA_INVALID"):
            validation.problems(schema, "a")
        assert draws.minimal(schema) is None


def test_problems_name_the_place_and_never_the_value():
    schema = record(a={"anyOf": [{"type": "array", "items": WHOLE}, {"type": "null"}]})
    assert validation.problems(schema, {"a": [1, "hunter2"]}) == [
        'a.1: the text is not of type "integer"'
    ]


def around(random, depth=0):
    """A schema and a value that shows it can be satisfied."""
    some = lambda **rules: {k: v for k, v in rules.items() if random.random() < 0.5}  # noqa: E731
    n = random.randint(-50, 50)
    match random.randrange(11 if depth < 3 else 5):
        case 0:
            return WHOLE | some(minimum=3 * n - 1, exclusiveMaximum=3 * n + 1, multipleOf=3), 3 * n
        case 1:
            return {"type": "number"} | some(exclusiveMinimum=n, maximum=n + 0.5), n + 0.5
        case 2:
            return TEXT | some(minLength=abs(n), maxLength=abs(n) + 2), "a" * abs(n)
        case 3:
            pattern, text = random.choice(
                [(r"^\d{3}-[A-Z]+$", "123-ABCD"), (r"^(ab|c)+$", "ababc"), (r"x\d", "aax1aa")]
            )
            return TEXT | {"pattern": pattern} | some(minLength=len(text), maxLength=9), text
        case 4:
            return random.choice([{"enum": [n, "a", None]}, {"const": n}, {"not": TEXT}]), n
        case 5:
            items, value = around(random, depth + 1)
            rules = some(minItems=1, maxItems=3, uniqueItems=True, contains=items)
            return {"type": "array", "items": items} | rules, [value]
        case 6 | 7:
            members = {name: around(random, depth + 1) for name in "abc"}
            schema = record(random.sample("abc", 2), **{k: m[0] for k, m in members.items()})
            schema["properties"]["again"] = {"$ref": "#"}
            schema |= some(additionalProperties=False, minProperties=3, maxProperties=3)
            return schema, {name: member[1] for name, member in members.items()}
        case 8:
            (one, value), (other, _) = around(random, depth + 1), around(random, depth + 1)
            return {"anyOf": [other, one]}, value
        case 9:
            (one, a), (other, b) = around(random, depth + 1), around(random, depth + 1)
            both = [record(["a"], a=one), record(["b"], a=one, b=other)]
            return {"allOf": both}, {"a": a, "b": b}
    cases = [record(["kind", "v"], kind={"const": k}, v=around(random, 3)[0]) for k in "ab"]
    cases[0]["properties"]["v"], value = around(random, depth + 1)
    conditional = {"if": record(["kind"], kind={"const": "a"}), "then": cases[0], "else": cases[1]}
    return random.choice([{"oneOf": cases}, conditional]), {"kind": "a", "v": value}


def test_any_schema_that_can_be_satisfied_is_drawn_as_another_validator_reads_it():
    for seed in range(120):
        schema, witness = around(Random(seed))
        other = jsonschema.Draft202012Validator(schema)
        other.validate(witness)
        for value in [draws.minimal(schema), draws.full(schema), *bodies(schema, 12, seed)]:
            assert other.is_valid(value), (seed, schema, value)


@pytest.mark.parametrize(
    ("fails", "smallest"),
    [
        (lambda v: len(v["a"]) > 77, {"a": "x" * 78}),
        (lambda v: v.get("n", 0) >= 2**31, {"a": "plain", "n": 2**31}),
        (
            lambda v: any(r.get("b") == "\0" for r in v.get("rows", ())),
            {"a": "plain", "rows": [{"b": "\0"}]},
        ),
    ],
)
def test_shrinking_ends_at_the_smallest_failure(fails, smallest):
    value = {"a": "x" * 3000, "n": 2**63, "rows": [{"b": "y", "c": 1}, {"b": "\0", "c": 2}]}
    full = {"a": "plain", "n": 1, "rows": [{"b": "plain", "c": 1}]}
    assert shrink(value, {"a": "plain"}, full, fails) == smallest
