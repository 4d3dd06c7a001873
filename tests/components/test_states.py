import json
import random
from datetime import UTC, datetime

import pytest

from hermetic import HermeticError, config
from hermetic.components import pictures, states
from hermetic.components.library import Library

ONE = 'version = 1\n[[states]]\nslug = "a"\n'
STUB = ONE + '[[states.stubs]]\nrequest = "GET /x"\n'
FULL = """version = 1
viewport = { width = 400 }
context = { shop = "Café", count = 1 }
expected_errors = ["first"]

[[stubs]]
request = "* /cart/*"
offline = true

[[states]]
slug = "plain"

[[states]]
slug = "late-at-night"
note = "Past midnight"
themes = ["dark"]
zone = "Asia/Tokyo"
instant = 2031-01-01T00:30:00+09:00
timers = "3s"
context.count = 2
expected_errors = ["second"]

[[states.stubs]]
request = "GET /cart/é?page=*"
json = '{"next": null}'
status = 404
headers = { HX-Trigger = "gone" }
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "card.states.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return states.read(path, "card", tmp_path / "card.html")

    return read


@pytest.fixture
def library(tmp_path):
    def library(*files, settings='folders = ["parts"]'):
        (tmp_path / "parts").mkdir(exist_ok=True)
        for name in files:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(ONE)
        (tmp_path / "pyproject.toml").write_text(f"[tool.hermetic.components]\n{settings}")
        return Library(config.load(tmp_path))

    return library


def refusal(call, *arguments, **keywords):
    with pytest.raises(HermeticError) as raised:
        call(*arguments, **keywords)
    return raised.value


def test_the_defaults(read):
    (state,) = read(ONE)
    assert (state.title, state.themes, state.viewport) == ("A", ("light", "dark"), (1280, 800))
    assert (state.zone, state.instant, state.context, str(state)) == ("UTC", None, {}, "card/a")


def test_a_state_adds_to_the_top_of_the_file(read):
    plain, late = read(FULL)
    assert (plain.context, plain.viewport) == ({"shop": "Café", "count": 1}, (400, 800))
    assert late.context == {"shop": "Café", "count": 2}
    assert (late.title, late.note, late.themes) == ("Late at night", "Past midnight", ("dark",))
    assert (late.instant, late.timers) == (datetime(2030, 12, 31, 15, 30, tzinfo=UTC), 3000)
    assert late.expected_errors == ("first", "second")
    own, shared = late.stubs
    assert (json.loads(own.body), own.status) == ({"next": None}, 404)
    assert own.answers("GET", "https://component.test/cart/%C3%A9?page=2")
    assert not own.answers("GET", "https://component.test/cart/%C3%A9")
    assert not own.answers("POST", "https://component.test/cart/%C3%A9?page=2")
    assert shared.answers("POST", "https://component.test/cart/1?any=query")
    assert not shared.answers("POST", "https://component.test.example.test/cart/1")


def test_a_file_as_windows_saves_it_is_the_same(read):
    assert read(FULL.replace("\n", "\r\n").encode("utf-8-sig")) == read(FULL)


REFUSED = [
    ("", "STATES_INVALID", "version is missing"),
    (ONE.replace("1", "2"), "STATES_INVALID", "version is 2"),
    (ONE.replace("1", "true"), "STATES_INVALID", "version is True"),
    (ONE + "title = ", "STATES_INVALID", "not valid TOML"),
    (ONE.encode("utf-16"), "STATES_INVALID", "not UTF-8"),
    (ONE + "#" * 2**20, "STATES_INVALID", "over 1,048,576 bytes"),
    (ONE + "context.a = " + "[" * 40 + "]" * 40, "STATES_INVALID", "deeper than 32"),
    (ONE + "context.a = " + "[" * 100_000, "STATES_INVALID", "deeper than 32"),
    (ONE + "context" + ".a" * 400_000 + " = 1", "STATES_INVALID", "deeper than 32"),
    ("version = 1\n" + "[[states]]\n" * 201, "STATES_INVALID", "more than 200"),
    ("version = 1\n[states]\nslug = 'a'", "STATES_INVALID", "[[states]]"),
    (ONE + "contxt = {}", "STATES_INVALID", "did you mean `context`"),
    (ONE + "context = 3", "STATES_INVALID", "must be a table"),
    (ONE + "themes = []", "STATES_INVALID", "themes cannot be []"),
    (ONE + "themes = ['sepia']", "STATES_INVALID", "sepia"),
    (ONE + "viewport = [390, 844]", "STATES_INVALID", "width = 390"),
    (ONE + "viewport.width = 5000", "STATES_INVALID", "100 to 4096"),
    (ONE + "timers = 5", "STATES_INVALID", "duration"),
    (ONE + "timers = '2m'", "STATES_INVALID", "up to 1m"),
    ("version = 1", "STATES_EMPTY", "[[states]]"),
    (ONE.replace('"a"', '"Sold Out"'), "STATE_ID_INVALID", 'slug = "sold-out"'),
    (ONE.replace('"a"', '"../a"'), "STATE_ID_INVALID", 'slug = "a"'),
    (ONE.replace("slug", "title"), "STATE_ID_INVALID", "slug is missing"),
    (ONE + '[[states]]\nslug = "a"', "STATE_DUPLICATE", "states[2].slug"),
    (ONE + "zone = 'europe/berlin'", "STATE_CLOCK_INVALID", '"Europe/Berlin"'),
    (ONE + "instant = 2030-01-01T10:00:00", "STATE_CLOCK_INVALID", "no time zone"),
    (ONE + "context.a = [{ at = 2030-01-01T10:00:00 }]", "STATE_CLOCK_INVALID", "10:00:00Z"),
    (STUB + "json = { at = 2030-01-01 }", "STATE_JSON_INVALID", "date"),
    (STUB + "json = [nan]", "STATE_JSON_INVALID", "not JSON"),
    (STUB + "json = '{a: 1}'", "STATE_JSON_INVALID", "not JSON"),
    (STUB, "STATE_STUB_INVALID", "exactly one answer"),
    (STUB + "pending = false", "STATE_STUB_INVALID", "exactly one answer"),
    (STUB + "html = ''\noffline = true", "STATE_STUB_INVALID", "exactly one answer"),
    (STUB + "pending = true\nstatus = 500", "STATE_STUB_INVALID", "status is not a known key"),
    (STUB + "html = ''\nstatus = 302", "STATE_STUB_INVALID", "2xx, 4xx or 5xx"),
    (STUB + 'html = ""\nheaders.a = "b\\nc: d"', "STATE_STUB_INVALID", "no line of ASCII"),
    (STUB.replace("GET ", "") + "html = ''", "STATE_STUB_INVALID", "a method"),
]


@pytest.mark.parametrize(("content", "code", "said"), REFUSED, ids=range(len(REFUSED)))
def test_a_wrong_file_is_refused_with_its_cause(read, content, code, said):
    error = refusal(read, content)
    assert error.code == f"X_TEST_ISLAND_{code}"
    assert said in str(error)
    assert error.at.endswith("card.states.toml")


def test_a_folder_is_no_states_file(tmp_path):
    assert "cannot be read" in refusal(states.read, tmp_path, "card", tmp_path).cause


def test_any_value_in_any_place_is_read_or_refused(read):
    draw, outcomes = random.Random(0), set()
    values = ["1", "-1", "1.5", "inf", "true", "''", "'x'", "[]", "[1]", "[{}]", "{}", "{ a = [] }"]
    values += ["2030-01-01", "10:00:00", "0001-01-01T00:00:00+05:00", '"\\u0000"']
    for _ in range(400):
        lines = FULL.splitlines()
        at = draw.choice([n for n, line in enumerate(lines) if " = " in line])
        lines[at] = f"{lines[at].partition(' = ')[0]} = {draw.choice(values)}"
        try:
            outcomes.add(len(read("\n".join(lines))))
        except HermeticError as error:
            outcomes.add(error.code[:13])
    assert outcomes == {2, "X_TEST_ISLAND"}


def test_components_are_found_by_the_end_of_their_paths(library):
    names = ("cart/badge.html", "user/badge.HTML", "_row.html.j2", ".hidden/a.html", "a.css")
    found = library(*(f"parts/{name}" for name in names))
    assert [each.name for each in found.every()] == ["_row", "cart/badge", "user/badge"]
    for name in ("cart/badge", "./parts/cart/badge.html", "cart/badge.states.toml"):
        assert found.find(name).name == "cart/badge"
    assert refusal(found.find, "badge").code == "X_TEST_ISLAND_STATES_AMBIGUOUS"
    unknown = refusal(found.find, "row")
    assert (unknown.code, unknown.fix) == ("X_TEST_ISLAND_STATES_UNKNOWN", 'did you mean "_row"?')


def test_namesakes_in_two_folders_get_pictures_of_their_own(library):
    files = [f"{folder}/card.{end}" for folder in "ab" for end in ("html", "states.toml")]
    found = library(*files, settings='folders = ["a", "b", "a"]\nroutes = ["/a/b", "/a-b"]')
    paths = [each.path for each in pictures.plan(found, pictures.Wish(theme="dark"))]
    assert paths[:2] == ["a/card/a-dark.png", "b/card/a-dark.png"]
    assert len(set(paths)) == 4


def test_each_half_needs_the_other(library):
    names = ["bare.html", "lost.states.toml", "old/a.html", "ok.html", "ok.States.TOML"]
    names += ["two.html", "two.j2", "two.states.toml"]
    settings = 'folders = ["parts"]\nexempt = { "parts/old/*" = "on its way out" }'
    found = library(*(f"parts/{name}" for name in names), settings=settings)
    assert [
        (error.code.removeprefix("X_TEST_ISLAND_"), error.cause) for error in found.problems()
    ] == [
        ("STATES_MISSING_FILE", "the component bare declares no states"),
        ("STATES_MISSING_FILE", "lost.states.toml has no template"),
        ("STATES_AMBIGUOUS", "two.html and two.j2 are both two"),
    ]
    assert refusal(found.find("ok").state, "b").code == "X_TEST_ISLAND_STATE_UNKNOWN"


@pytest.mark.parametrize(
    "settings",
    [
        'folders = ["none"]',
        'folders = [".."]',
        'scripts = ["a.js"]',
        'routes = ["a"]',
        "folder = 1",
    ],
)
def test_wrong_settings_are_refused(library, settings):
    assert refusal(library, settings=settings).code == "X_CONFIG_INVALID"


def test_a_plan_is_never_empty(library, tmp_path):
    for settings in ("", 'folders = ["parts"]'):
        error = refusal(pictures.plan, library(settings=settings), pictures.Wish())
        assert error.code == "X_TEST_ISLAND_STATES_EMPTY"
    found = library("parts/card.html")
    (tmp_path / "parts/card.states.toml").write_text(ONE + "themes = ['light']")
    assert refusal(pictures.plan, found, pictures.Wish(theme="dark")).code == "X_SHOT_MISSING"


def test_the_boundaries_step_requires_states(project):
    project.configure("""
        [tool.hermetic.components]
        folders = ["parts"]
        """)

    def verify():
        return project.hermetic("verify", "--only", "boundaries", "--json")

    project.write("parts/notes.txt", "")
    assert [each["code"] for each in verify().json["findings"]] == ["X_TEST_ISLAND_STATES_EMPTY"]
    project.write("parts/card.html", "<p>A card</p>")
    (finding,) = verify().json["findings"]
    assert finding["code"] == "X_TEST_ISLAND_STATES_MISSING_FILE"
    project.write("parts/card.states.toml", finding["fix"].partition("write\n")[2])
    done = verify()
    assert done.status == 0, done.output
    assert "1 components" in done.stdout
