"""The pass seeds an app, seats an actor, and finds input that gets through."""

import json
import random
import shutil
import sys
from pathlib import Path

import argon2
import pytest

from hermetic.api.operations import Answer, Call, Operation
from hermetic.exercise import complaints, plausible, recipes, refusals, words
from hermetic.exercise.records import Seen

APPS = Path(__file__).with_name("reach_apps")


def probe(project, name, *more):
    shutil.copytree(APPS / name, project.root, dirs_exist_ok=True)
    run = project.run([sys.executable, str(APPS / "probe.py"), *more])
    assert run.status == 0, run.output
    return json.loads((project.root / "found.json").read_text())


def short_of_reached(found):
    subjects = {name: each for name, each in found.items() if isinstance(each, dict)}
    return {
        name: each["outcome"] for name, each in subjects.items() if each["outcome"] != "reached"
    }


def test_an_app_on_plain_sql_with_jobs(project):
    project.schema((APPS / "shop/schema.sql").read_text(), top='app = "shop:app"')
    found = probe(project, "shop", "legs.py")
    assert short_of_reached(found) == {
        "GET /never": "refused",
        "GET /protected": "defect",
        "GET /weather": "unreached",
        "POST /broken": "unreached",
        "POST /coupons": "unreached",
        "POST /retired": "off",
        "job:decline": "unreached",
        "job:divide": "defect",
    }
    detail, adding = found["GET /orgs/{slug}/projects/{id}"], found["POST /tasks"]
    assert [each["title"][:6] for each in json.loads(detail["body"])] == ["canary"]
    assert (detail["role"], adding["role"], adding["wide"]) == ("", "editor", False)
    assert (found["GET /everyone"]["role"], found["GET /everyone"]["wide"]) == (
        "is_superuser",
        True,
    )
    assert adding["effects"] == ["insert tasks", "enqueue tidy"]
    assert found["GET /plans/{plan_id}"]["body"] == '{"name":"free"}'
    assert found["GET /labels/{id}/invite"]["sent"] == {"id": 500}
    assert list(found["GET /search"]["sent"]) == ["needle"]
    assert found["GET /limited"]["body"] == found["GET /limited-too"]["body"] == "[1,1]"
    assert found["job:tidy"]["effects"] == ["update tasks"]
    assert found["job:whose"]["body"] == "[(1, 1)]"
    assert found["killed"] == "lost"  # Its clean run needs the context, or it is unproven.
    assert found["job:remind"]["effects"] == ["enqueue tidy"]
    assert found["job:remind"]["sent"] == {"ref": 1, "label_ids": [1], "tone": "kind"}

    for name, said in {
        "DELETE /projects/{project_id}": "X_CONTRACT_DEFECT",  # With tasks, it crashes.
        "GET /never": 'overrides={"GET /never": hermetic.Override(actor=',
        "GET /weather": 'network.mock("http://weather.vendor.test/*"',
        "POST /broken": "X_EXERCISE_INPUT_THREW",
        "POST /coupons": 'Override(input=lambda drawn, rows: {**drawn, "coupon": ...})',
    }.items():
        assert said in found[name]["findings"]
    assert found["unseeded"].count("X_SEED_GRAPH_UNSATISFIED") == 1
    assert 'skip={"seals": "the reason"}' in found["unseeded"]
    assert found["sign_in"] == "None"

    assert (found["children"], found["anonymous"]) == ([4, 4], 401)
    assert found["legs"] == [[1, 1], [2, 2]]
    assert found["made"] == [[0, 2], [1, 2]]
    assert found["drawn"] == ["drawn", 0, 0]
    for case, said in {
        "no tenants": "reached\nNone",
        "no actors": "refused\nX_CONTRACT_EXERCISE_UNDECLARED",
        "neither": "reached\nNone",
        "only A": "reached\nNone\nunproven\ntenant B is refused its own rows",
        "always A": "reached\nNone\nunproven\n`sign_in` gives both",
        "misspelt shared": "X_DECLARATION_UNKNOWN",
        "misspelt override": "X_DECLARATION_UNKNOWN",
        "misspelt table": "X_DECLARATION_UNKNOWN",
        "misspelt column": "X_DECLARATION_UNKNOWN",
        "refused role": "unreached\nX_EXERCISE_ACTOR_USER_UNSEATED",
        "no headers": "unreached\nX_EXERCISE_REQUEST_INVALID",
        "allow": "X_EXERCISE_SETUP_UNSEALED",
        "broken setup": "X_EXERCISE_INPUT_THREW",
        "no users": "X_SEED_GRAPH_UNSATISFIED",
    }.items():
        assert found[case].startswith(said), found[case]
    assert 'write "POST /tasks"' in found["misspelt override"]
    assert "X_EXERCISE_SIGN_IN_FAILED" in found["wrong sign_in"]


def test_a_flask_app_whose_refusals_are_redirects_and_forms(project):
    project.configure("""
        [tool.hermetic]
        app = "board:app"
        database = { migrate = { metadata = "board:db" } }
    """)
    found = probe(project, "board", "legs.py")
    assert short_of_reached(found) == {
        **dict.fromkeys(("GET /never/{card_id}", "POST /join"), "unreached"),
        **dict.fromkeys(("GET /crash", "GET /vendor", "GET /mute", "GET /echo"), "defect"),
        "GET /api/colours": "refused",
    }
    assert found["POST /cards/new"]["effects"] == ["insert card"]
    assert found["POST /cards/{card_id}/delete"]["role"] == "is_admin"
    assert found["GET /counts"]["body"] == found["GET /counts-again"]["body"] == "[1,1,1]\n"
    for name, said in {
        "GET /never/{card_id}": "It redirects to /,",
        "POST /join": "code: Not that",
        "GET /api/colours": 'Override(headers=lambda user: {"Authorization": f"Bearer {...}"})',
        "GET /crash": "raised KeyError: 'x'",
        "GET /vendor": "answered 503",
        "GET /mute": "raised Mute",
        "GET /echo": "Who is ***?",
    }.items():
        assert said in found[name]["findings"]
    assert found["GET /crash"]["sent"] == {}


def test_a_django_app(project):
    project.configure("""
        [tool.hermetic]
        app = "wiki.urls:application"
        env = { DJANGO_SETTINGS_MODULE = "wiki.settings" }
        database = { migrate = "django" }
    """)
    found = probe(project, "wiki")
    assert short_of_reached(found) == {}
    assert [each["findings"] for each in found.values() if isinstance(each, dict)] == [""] * 12
    page = json.loads(found["GET /articles/{id}/"]["body"])
    assert (page["title"][:6], page["state"], page["layout"]) == ("canary", "draft", "wide")
    assert page["contact"].startswith("canary")
    assert json.loads(found["PUT /parts/{id}/"]["body"]) == {"host": 1, "path": "0002", "depth": 1}
    for name in ("GET /covers/{pk}", "GET /covers-again/{pk}"):
        assert json.loads(found[name]["body"]) == {"size": len(words.PNG)}
    assert not (project.root / "media").exists()
    names = ("drafts", "editors", "permitted", "staff")
    assert [[found[f"GET /{name}"][each] for each in ("status", "wide")] for name in names] == [
        *[[200, False]] * 3,
        [200, True],
    ]
    assert found["GET /staff"]["role"] == "is_staff"
    assert json.loads(found["POST /feedback"]["body"])["stars"] == 3


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ({"detail": [{"loc": ["body", "a", 0], "msg": "bad"}]}, [(("body", "a", 0), "bad")]),
        ({"lines": [{}, {"sku": ["bad"]}]}, [(("lines", 1, "sku"), "bad")]),
        (
            {"non_field_errors": ["bad"], "message": ["short"]},
            [((), "bad"), (("message",), "short")],
        ),
        (
            {"code": 422, "status": "No", "errors": {"json": {"tags": {"0": ["bad"]}}}},
            [(("body", "tags", 0), "bad")],
        ),
        ({"email": [{"message": "bad", "code": "invalid"}]}, [(("email",), "bad")]),
        (b"[" * 100_000, [((), "[" * 100_000)]),
    ],
    ids=["pydantic", "drf", "drf's own", "marshmallow", "django", "no json"],
)
def test_each_librarys_errors_name_their_fields(body, told):
    sent = body if isinstance(body, bytes) else json.dumps(body).encode()
    assert complaints.of(Answer(400, {}, sent)) == told


@pytest.mark.parametrize(
    ("name", "to", "through"),
    [
        ("GET /notes", "/userLogin", False),
        ("GET /notes", "/blog-index", True),
        ("POST /notes", "/notes", False),
        ("POST /logout", "/login", True),
        ("POST /logout", "/login?next=/logout", False),
        ("POST /users/1/login-as", "/login", False),
    ],
)
def test_which_redirects_are_refusals(name, to, through):
    seen = Seen(Call(), Answer(302, {"location": to}, b""), [], [], [])
    assert refusals.got_through(Operation(*name.split()), seen) is through


def test_argon2_accepts_the_seeded_password():
    stored = plausible.HASHERS["argon2"](argon2, words.PASSWORD)
    assert argon2.PasswordHasher().verify(stored, words.PASSWORD)


def test_a_word_and_its_plural_are_one_noun():
    pairs = (
        "category categories,address addresses,status statuses,recipe recipes,lineItem line-items"
    )
    nouns = [{words.noun(word) for word in pair.split()} for pair in pairs.split(",")]
    assert [len(each) for each in nouns] == [1] * 5
    assert len(set.union(*nouns)) == 5


def test_what_is_written_at_a_place_is_read_there_and_the_original_is_kept():
    draw, content = random.Random(1), {}
    for n in range(300):
        place = ("body", *draw.choices(["a", "b", 0], k=draw.randrange(4)))
        before, after = json.dumps(content), recipes.written(content, place, n)
        assert recipes.read(after, place) == n
        assert (place, n) in recipes.leaves(after)
        assert (place, n) not in recipes.leaves(recipes.written(after, place, recipes.GONE))
        assert json.dumps(content) == before
        content = after
