import json

import pydantic
import pytest

from hermetic import HermeticError, assert_accepts, assert_mcp_tool, assert_rejects

SCHEMA = """
create table orgs (id serial primary key, name text not null);
create table users (id serial primary key, org_id int not null references orgs, email text not null);
create table notes (
    id serial primary key, org_id int not null references orgs,
    title varchar(40) not null, stars int not null default 0
);
"""

APP = """
import os, socket
from typing import Annotated, Literal
import psycopg
from fastapi import Depends, FastAPI, Header, HTTPException, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, field_validator

app = FastAPI()
connection = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
calls = []

def org(authorization: str = Header("0")):
    row = connection.execute("select org_id from users where id = %s", [int(authorization)]).fetchone()
    if not row:
        raise HTTPException(401)
    return row[0]

Org = Annotated[int, Depends(org)]

class Loose(BaseModel):
    title: str
    stars: int = 0
    code: str = "abc"

    @field_validator("code")
    @classmethod
    def letters(cls, code):
        assert code.isascii() and code.isalnum() and len(code) < 9
        return code

class Tight(BaseModel):
    title: str = Field(max_length=40, pattern=r"^[^\\x00]*$")
    stars: int = Field(0, ge=0, le=5)

def insert(note, org):
    assert connection.execute("select count(*) < 9 from notes").fetchone()[0]
    connection.execute("insert into notes values (default, %s, %s, %s)", [org, note.title, note.stars])

@app.post("/loose")
def loose(note: Loose, org: Org):
    insert(note, org)

@app.post("/tight", operation_id="create_note")
def tight(note: Tight, org: Org) -> Tight:
    insert(note, org)
    return note

@app.get("/notes/{note_id}")
def read(note_id: int, org: Org, view: Literal["a", "b", "c", "d", "e"] = "a", fault: bool = False):
    calls.append(view)
    if not connection.execute("select 1 from notes where id = %s and org_id = %s", [note_id, org]).rowcount:
        raise HTTPException(404)

@app.get("/views")
def views(org: Org, view: Literal["a", "b", "c", "d", "e"] = "a", page: int = 1):
    return Response(status_code=502 if view == "e" else 200)

@app.get("/off", response_model=list[Tight])
def off(org: Org):
    return JSONResponse([{"title": None, "password": "kept-from-reports"}] * 2)

class Login(BaseModel):
    password: str

@app.post("/login")
def login(body: Login, org: Org):
    raise ExceptionGroup("", [LookupError(f"nobody has {body.password}")])

@app.post("/wipe")
def wipe(org: Org):
    open("litter", "w").close()
    os.remove("kept")

@app.post("/sealed")
def sealed(org: Org):
    socket.getaddrinfo("api.vendor.test", 443)

@app.get("/worker.js")
def worker(org: Org):
    open(os.path.abspath("web/dist/worker.js"))

@app.get("/scripts")
def scripts(org: Org, name: str):
    open(f"web/dist/app-{name}.js")

@app.get("/first")
def first(org: Org, limit: str):
    int(limit)

class Twice(BaseModel):
    word: str = Field(json_schema_extra={"pattern": r"^(q.z)-\\1$"})
    note: str = ""

@app.post("/twice")
def twice(body: Twice, org: Org): ...

@app.delete("/me")
def leave(org: Org, farewell: Literal["a", "b", "c"], authorization: str = Header(include_in_schema=False)):
    connection.execute("delete from users where id = %s", [int(authorization)])

@app.post("/left-out")
def left_out(org: Org): ...

@app.post("/upload")
def upload(photo: UploadFile, org: Org):
    assert photo.file.read(4) == b"\\x89PNG"
"""

TESTS = """
import hermetic, linecache, os, pytest
from hermetic import assert_accepts, assert_error, assert_rejects
from hermetic.exercise import contracts, world
from shop import calls

DEFECT, UNREACHED = "X_CONTRACT_DEFECT", "X_CONTRACT_EXERCISE_UNREACHED"

@pytest.fixture
def user(factory):
    return factory.create("users")

def test_a_sound_operation_holds_and_leaves_nothing(api, db):
    assert api.contract("create_note").details["accepted"] >= 8
    assert api.contract("POST /upload").status == "held"
    assert api.contract("GET /notes/{note_id}").status == "held"
    assert set(calls) == set("abcde")
    assert db.value("select count(*) from orgs") == 0

def test_each_defect_is_reported_with_its_smallest_input(api, user):
    with assert_error(code=DEFECT) as raised:
        api.contract("POST /loose", actor=user)
    found = [raised.error, *raised.error.meta["others"]]
    assert len(raised.error.__notes__) == 2
    inputs = sorted(each.cause.rpartition("input: ")[2].partition(", from")[0] for each in found)
    assert inputs == [
        "{'title': 'a\\\\x00'}",
        "{'title': 'sample1', 'stars': -2147483649}",
        "{'title': <41 characters",
    ]
    for each in found:
        file, _, line = each.at.rpartition(":")
        assert "insert into" in linecache.getline(file, int(line))

def test_a_5xx_and_an_answer_off_its_schema(api, user):
    with assert_error(code=DEFECT, cause="answered 502\\ninput: {'view': 'e'}"):
        api.contract("GET /views", actor=user)
    with assert_error(code=DEFECT, cause='*.title: null is not of type "string"') as raised:
        api.contract("GET /off", actor=user)
    assert "kept-from" not in str(raised.error)

def test_secrets_are_masked(api, user):
    with assert_error(code=DEFECT, cause="LookupError: nobody has ***") as raised:
        api.contract("POST /login", actor=user, input={"password": "open-sesame"})
    assert "sesame" not in f"{raised.error} {raised.error.meta}"
    with assert_error(code=DEFECT, cause="input: {'password': <99 characters>}"):
        api.contract("POST /login", actor=user, input={"password": "s" * 99}, runs=1)

def test_the_tests_own_rows(api, user, factory, db):
    with assert_error(code=UNREACHED, cause="404 on", fix='input={"note_id": ...}'):
        api.contract("GET /notes/{note_id}", actor=user)
    note = factory.create("notes", org_id=user.org_id)
    api.contract("GET /notes/{note_id}", actor=user, input=lambda d: {**d, "note_id": note.id})
    db.sql("delete from users")
    with assert_error(code=UNREACHED, cause="401 on", fix="sign_in"):
        api.contract("POST /tight", actor=user, runs=2)

def test_a_run_that_deletes_the_actor_spoils_no_other(api, user, db):
    assert api.contract("DELETE /me", actor=user).details["accepted"] >= 3
    assert db.value("select id from users") == user.id

def test_a_sealed_call_is_unreached(api, user):
    for actor in (user, None):
        with assert_error(code=UNREACHED, cause="api.vendor.test"):
            api.contract("POST /sealed", actor=actor)

def test_a_file_that_was_there_is_kept(api, user):
    open("kept", "w").close()
    with assert_error(code=UNREACHED, cause="tried to delete"):
        api.contract("POST /wipe", actor=user, runs=1)
    assert not os.path.exists("litter")
    os.remove("kept")

def test_a_front_end_that_is_not_built_is_unreached(api, user):
    with assert_error(code=UNREACHED, cause="web/dist/worker.js is missing", fix="build the front"):
        api.contract("GET /worker.js", runs=1)
    with assert_error(code=DEFECT, cause="FileNotFoundError"):
        api.contract("GET /scripts", actor=user, input={"name": "shop"}, runs=1)
    os.makedirs("web/dist")
    open("web/dist/workers.js", "w").close()
    with assert_error(code=DEFECT, cause="FileNotFoundError"):
        api.contract("GET /worker.js", actor=user, runs=1)

def test_a_value_that_is_cut_off_in_the_message_is_no_new_cause(api, user):
    keys = set()
    for limit in ("few", "many" * 99):
        with assert_error(code=DEFECT) as raised:
            api.contract("GET /first", actor=user, input={"limit": limit}, runs=1)
        keys.add(raised.error.meta["key"])
    assert len(keys) == 1

def test_what_cannot_be_drawn_must_be_bound(api, user):
    with assert_error(code="X_CONTRACT_DRIFT", fix='"word": ...'):
        api.contract("POST /twice", actor=user)
    assert api.contract("POST /twice", actor=user, input={"word": "qaz-qaz"}).details["calls"] > 4

def test_misuse(api, user):
    for wrong in ({"runs": 0}, {"runs": 65}, {"input": lambda drawn: None}):
        with assert_error(code="X_INVARIANT"):
            api.contract("POST /tight", actor=user, **wrong)
    with assert_error(code=UNREACHED, cause="needs a printer"):
        api.contract("POST /left-out")

def test_the_pass_finds_the_same_with_fewer_calls():
    sandbox = hermetic.sandbox.active()
    subjects = {each.name: each for each in world.subjects(sandbox)}
    with world.open(sandbox, 2) as seeded:
        loose, tight, left_out = (
            contracts.fuzz(seeded, subjects[name], seeded.reach(subjects[name]), 16)
            for name in ("POST /loose", "POST /tight", "POST /left-out")
        )
    assert (loose.status, len({each.meta["key"] for each in loose.findings})) == ("defect", 3)
    assert (tight.status, left_out.status) == ("held", "unproven")
    assert tight.details["calls"] < 10

def test_an_operations_verdict():
    assert_accepts("POST /tight", {"title": "a"})
    assert_rejects("POST /tight", {"title": "a", "stars": 6}, field="stars")
    assert_rejects("POST /tight", {}, field="title")
    assert_accepts("GET /notes/{note_id}", {"view": "b"})
    assert_rejects("GET /notes/{note_id}", {"view": "z"}, field="view")

def test_a_forms_and_a_serializers_verdict():
    from django import forms
    from rest_framework import serializers

    class Form(forms.Form):
        age = forms.IntegerField(min_value=0)

    class Person(serializers.Serializer):
        age = serializers.IntegerField(min_value=0)

    class Team(serializers.Serializer):
        people = Person(many=True)

    assert_accepts(Form, {"age": "3"})
    assert_rejects(Form, {"age": "-3"}, field="age")
    assert_accepts(Team, {"people": [{"age": 3}]})
    assert_rejects(Team, {"people": [{"age": 3}, {"age": -3}]}, field="people.1.age")
"""


def test_contracts_on_a_real_app(project):
    project.schema(SCHEMA, top='app = "shop:app"')
    project.write("shop.py", APP)
    project.write(
        "exercise.py",
        """
        import hermetic
        exercise = hermetic.Exercise(
            tenants="orgs",
            actors="users",
            sign_in=lambda user: {"Authorization": str(user.id)},
            overrides={"POST /left-out": hermetic.Off("needs a printer")},
        )
        """,
    )
    settings = "import django.conf\ndjango.conf.settings.configure(USE_I18N=False)\n"
    project.write("test_shop.py", settings + TESTS)
    project.pytest().expect(passed=15)


class Line(pydantic.BaseModel):
    amount: int = pydantic.Field(gt=0)
    api_key: str = ""


@pytest.mark.parametrize("schema", [Line, pydantic.TypeAdapter(Line), Line.model_json_schema()])
def test_a_schemas_verdict(schema):
    assert_accepts(schema, {"amount": 1})
    assert_rejects(schema, {}, field="amount")
    with pytest.raises(HermeticError, match=r"(?s)X_TEST_SCHEMA_VERDICT.* rejects.*amount: "):
        assert_accepts(schema, {"amount": 0})
    with pytest.raises(HermeticError, match=r"accepts \{'amount': 1, 'api_key': '\*\*\*'\}"):
        assert_rejects(schema, {"amount": 1, "api_key": "sesame"})
    with pytest.raises(HermeticError, match="but not for amo\n"):
        assert_rejects(schema, {"amount": 0}, field="amo")
    with pytest.raises(HermeticError, match="is no schema"):
        assert_rejects([schema], {})


class Tool(pydantic.BaseModel):
    name: str = "add_line"
    title: str | None = None
    input_schema: dict = pydantic.Field(alias="inputSchema")


def test_an_mcp_tool_is_held_to_its_file(tmp_path, monkeypatch):
    path, schema = tmp_path / "tools" / "add_line.json", {"required": ["a", "b"]}
    tool = Tool(inputSchema=schema)
    with pytest.raises(HermeticError, match="no committed shape"):
        assert_mcp_tool(tool, path)
    assert not path.exists()
    monkeypatch.setenv("HERMETIC_RECORD_TOOLS", "1")
    with pytest.raises(HermeticError, match="now has the new shape"):
        assert_mcp_tool(tool, path)
    monkeypatch.delenv("HERMETIC_RECORD_TOOLS")
    assert json.loads(path.read_text()) == {"name": "add_line", "inputSchema": schema}
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_mcp_tool({"inputSchema": {"required": ["b", "a"]}, "name": "add_line"}, path)
    with pytest.raises(HermeticError, match=r'X_TEST_MCP_TOOL_DIFFERS(.|\n)*\+ +"c"'):
        assert_mcp_tool(Tool(inputSchema={"required": ["a", "b", "c"]}), path)
    path.write_text("{")
    with pytest.raises(HermeticError, match="not readable JSON"):
        assert_mcp_tool(tool, path)
    with pytest.raises(HermeticError, match="is no MCP tool"):
        assert_mcp_tool(schema, path)
