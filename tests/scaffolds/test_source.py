"""Names and values stay text, and exercise.py keeps all that it had."""

import ast
import codecs
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from http import HTTPStatus
from types import SimpleNamespace
from uuid import UUID

import pytest

from hermetic import assert_error, redact
from hermetic.api.operations import Body, Call, Operation, Parameter
from hermetic.config import load
from hermetic.scaffolds import calls, drafts, entries, source, writing
from hermetic.scaffolds.expecting import ANY, Expecting
from hermetic.scaffolds.source import Code

PIECES = ['"', "'", "\\", "{", "}", "\n", " ", '"""', "%s", "é", "\0", "\ud800", "word", "x" * 70]
MOCKS = "lambda network: "
SETUP, OVERRIDE = "setup=lambda network: 1", 'overrides={"GET /a": 1}'


@pytest.mark.parametrize("seed", range(3))
def test_any_text_comes_back_as_it_was(seed):
    draw = random.Random(seed)
    for _ in range(150):
        text = "".join(draw.choices(PIECES, k=draw.randrange(9)))
        names = {"row": {text: 7, "id": 8}, "plain": SimpleNamespace(id=9), "f": lambda **k: k}
        assert eval(source.literal({text: [text, (text,)]})) == {text: [text, (text,)]}
        assert eval(source.call("f", **{text: 1}), names) == {text: 1}
        assert eval(source.joined([text, Code("plain.id"), text]), names) == f"{text}9{text}"
        if not source.is_name(text):
            assert eval(source.joined([text, source.column("row", text)]), names) == f"{text}7"
        assert source.is_name(source.variable(text, ["row"]))
        (module := source.Module(text)).test(source.slug(text), ["assert api"])
        assert len(ast.parse(str(module)).body) == 2


def test_values_of_each_kind():
    given = [b"\0" * 40, Decimal("1.50"), UUID(int=3), timedelta(days=400, seconds=1), None, 1.5]
    given += [float("-inf"), HTTPStatus.OK, True]
    assert eval(source.literal(given)) == given
    assert source.literal(date(2030, 1, 7)) == '"2030-01-07"'
    now = datetime(2030, 1, 7, tzinfo=UTC)
    assert source.relative(now - timedelta(days=3), now) == "clock.now() - timedelta(days=3)"


def test_a_row_is_named_after_its_table_and_hides_no_fixture():
    tables = ["categories", "boxes", "status", "pages", "classes", "tests", "notes"]
    names = ["category", "box", "status", "page_row", "row_class", "row_test", "note_2"]
    assert [source.variable(table, ["note"]) for table in tables] == names


@pytest.mark.parametrize(
    ("kind", "body", "wanted"),
    [
        ("application/json", {"a": 1}, 'json={"a": 1}'),
        ("application/x+json", 1, 'headers={"Content-Type": "application/x+json"}, json=1'),
        ("text/csv", "a,b", 'headers={"Content-Type": "text/csv"}, content="a,b"'),
        ("multipart/form-data", {"a": 1, "f": b"x"}, 'data={"a": 1}, files=[("f", ('),
    ],
)
def test_a_request_of_each_media_type(kind, body, wanted):
    listed = Parameter("ids", "query", {}, True, ",")
    operation = Operation("QUERY", "/a/{b}", (listed,), Body(kind, {}, True))
    sent = calls.request("api", operation, Call({"b": "c/d"}, {"ids": [1, 2]}, body=body))
    assert sent.startswith(f'api.request("QUERY", "/a/c%2Fd", params={{"ids": "1,2"}}, {wanted}')


def test_an_unknown_name_gives_the_nearest():
    known = ["GET /notes/{id}", "shop.tasks.send"]
    assert drafts.choose("job", "send", known) == ["shop.tasks.send"]
    with assert_error(code="X_SCAFFOLD_UNKNOWN", fix="scaffold operation 'GET /notes/{id}'"):
        drafts.choose("operation", "GET /note", known)
    with assert_error(code="X_SCAFFOLD_UNKNOWN", fix="none was found"):
        drafts.choose("job", "send", [])


@pytest.fixture
def config(tmp_path):
    return SimpleNamespace(root=tmp_path, exercise=None)


@pytest.mark.parametrize(
    ("old", "entry", "new"),
    [
        ("", SETUP, SETUP),
        ("\r\n  actors='é',  # Ours.\r\n", SETUP, f"\r\n  {SETUP},\r\n  actors='é',  # Ours.\r\n"),
        ("actors='é', setup=[mock]", SETUP, "actors='é', setup=[lambda network: 1, mock]"),
        (
            f"setup={MOCKS}[network.mock(2)]",
            f"setup={MOCKS}1",
            f"setup={MOCKS}[1, network.mock(2)]",
        ),
        ("overrides={}", OVERRIDE, OVERRIDE),
    ],
)
def test_an_entry_changes_nothing_else(config, old, entry, new):
    path = config.root / "exercise.py"
    path.write_bytes(codecs.BOM_UTF8 + f"exercise = hermetic.Exercise({old})\n".encode())
    entries.add(config, entry)
    assert path.read_bytes() == codecs.BOM_UTF8 + f"exercise = hermetic.Exercise({new})\n".encode()


def test_a_project_without_the_file_gets_one(config):
    entries.add(config, SETUP)
    assert (config.root / "exercise.py").read_text().endswith(f"= hermetic.Exercise({SETUP})\n")


@pytest.mark.parametrize("given", ["**ours", "overrides=OURS", OVERRIDE, "("])
def test_an_entry_that_cannot_be_added_is_printed(config, given):
    (path := config.root / "exercise.py").write_text(old := f"e = hermetic.Exercise({given})")
    with assert_error(code="X_EXERCISE_FILE_UNEDITABLE", fix=OVERRIDE):
        entries.add(config, OVERRIDE)
    assert path.read_text() == old


def test_no_credential_is_expected():
    body = {"credentials": {"id": "c"}, "map": "https://maps.test/?key=k", "name": "a?", "n": 1}
    assert Expecting({}, {}).of("", body, body) == body | {"credentials": ANY, "map": ANY}


def test_a_draft_with_a_secret_is_withheld_however_long_that_is(monkeypatch):
    monkeypatch.setattr(redact, "_known", set())
    redact.remember(secret := "sk-" + "0123456789" * 12)
    draft = drafts.Draft("GET /a", text=source.call("send", key=f"Bearer {secret}"))
    assert secret not in draft.text, "it is in pieces"
    draft.withhold_secrets()
    assert (draft.text, draft.findings[0].code) == ("", "X_SCAFFOLD_UNREPEATABLE")


def test_a_file_freezes_a_clock_that_ticks(project, monkeypatch):
    project.configure('[tool.hermetic]\nclock = "ticking"')
    module = source.Module("The time.")
    module.test("it_stands", ["assert clock.now() == clock.now()"])
    monkeypatch.setattr(writing, "_drafted", lambda *_: [drafts.Draft("a", "a", str(module))])
    writing.run(load(project.root), [], check=False)
    project.pytest().expect(passed=1)


def test_two_names_with_one_stem_get_a_file_each(project, monkeypatch):
    project.configure("[tool.hermetic]")
    found = [drafts.Draft(name, "get_a", "a = 1\n") for name in ("GET /a", "GET /a/")]
    monkeypatch.setattr(writing, "_drafted", lambda *_: found)
    report = writing.run(load(project.root), [], check=False)
    assert list(report.written) == ["tests/test_get_a.py", "tests/test_get_a_2.py"]
