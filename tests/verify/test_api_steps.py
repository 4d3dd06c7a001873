"""The steps that load the app: contract-diff, policy and manifest. And what init proposes."""

import json
import random

import pytest

from hermetic.api import compatibility, narrowing
from hermetic.errors import HermeticError

APP = """
import os, typing
import fastapi, pydantic

open(os.path.join(os.path.dirname(__file__), "imports"), "a").write(".")
app = fastapi.FastAPI(version="1.9.0")

class Note(pydantic.BaseModel):
    id: int
    title: str = ""

@app.get("/notes")
def notes() -> list[Note]:
    return []
"""
JOBS = """
import celery

queue = celery.Celery(broker="redis://localhost")

@queue.task(acks_late=True, time_limit=60)
def tidy():
    pass
"""
SETTINGS = '[tool.hermetic]\napp = "shop:app"\nopenapi = "api/openapi.yaml"\n'


def verify(project, only):
    run = project.hermetic("verify", "--json", "--only", only)
    steps = {step["name"]: step["status"] for step in run.json["data"]["steps"]}
    assert bool(run.status) == ("failed" in steps.values()), run.output
    return steps, run.json["findings"]


def codes(findings):
    return sorted(finding["code"] for finding in findings)


def test_a_breaking_change_needs_a_later_version(project):
    project.configure(SETTINGS)
    project.write("shop.py", APP)
    document = project.root / "api/openapi.yaml"
    assert verify(project, "contract-diff") == ({"contract-diff": "skipped"}, [])
    assert project.hermetic("manifest").stdout.count("Wrote") == 2
    written = document.read_bytes()

    broken = APP.replace('title: str = ""', "").replace("@app", '@app.put("/notes")\n@app')
    project.write("shop.py", broken)
    (project.root / "imports").unlink()
    _, found = verify(project, "contract-diff,manifest")
    assert codes(found) == ["X_CONTRACT_BREAKING_CHANGE", "X_MANIFEST_STALE", "X_MANIFEST_STALE"]
    assert "answer[].title is gone" in found[0]["cause"]
    assert "new: operations PUT /notes" in found[2]["cause"]
    assert (project.root / "imports").read_text() == "."
    project.hermetic("manifest").refused("X_CONTRACT_BREAKING_CHANGE")
    assert document.read_bytes() == written

    project.write("shop.py", broken.replace("1.9.0", "1.10.0"))
    assert project.hermetic("manifest").status == 0
    document.write_bytes(b"\xef\xbb\xbf" + document.read_bytes().replace(b"\n", b"\r\n"))
    assert set(verify(project, "contract-diff,manifest")[0].values()) == {"passed"}


def test_manifest_checks_steps_limits_and_agents(project):
    project.configure("[tool.hermetic]\n")
    assert set(verify(project, "contract-diff,policy,manifest")[0].values()) == {"skipped"}
    project.hermetic("manifest").refused("X_CONFIG_INVALID")

    settings = '[tool.hermetic]\njobs = "shop:queue"\n[tool.hermetic.verify]\n'
    project.configure(settings + 'steps = ["lnit"]\n')
    project.write("shop.py", JOBS.replace("=60", "=7200"))
    project.write("AGENTS.md", "word " * 8000)
    project.write("hermetic.manifest.json", "<<<<<<< ours")
    _, found = verify(project, "manifest")
    assert codes(found) == [
        *("X_AGENTS_TOO_LONG", "X_JOB_OUTLASTS_DRAIN", "X_MANIFEST_STALE", "X_VERIFY_STEP_UNKNOWN")
    ]
    assert ('"lint"' in found[0]["fix"], "agents_bytes = 40000" in found[1]["fix"]) == (True, True)

    project.configure(settings + 'steps = ["lint"]\nmanifest.agents_bytes = 40000\n')
    project.write("shop.py", JOBS)
    project.write("hermetic.manifest.json", '{"jobs":["shop.tidy"],"operations":[],"version":1}')
    assert verify(project, "manifest") == ({"manifest": "passed"}, [])


@pytest.mark.parametrize(
    ("source", "code"),
    [("1 / 0", "X_CONFIG_INVALID"), ("import os; os._exit(3)", "X_EXERCISE_WORKER_DIED")],
)
def test_an_app_that_does_not_load(project, source, code):
    project.configure(SETTINGS)
    project.write("shop.py", source)
    project.hermetic("manifest").refused(code)


VIEWS = """
from django.contrib.auth.decorators import login_required, permission_required
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.http import require_GET

class Mixin:
    permission_required = ("auth.view_user", "auth.veiw_group")

@require_GET
@login_required
def home(request):
    return HttpResponse(str(request.user.has_perm("shop.refund", request.user)))

@require_GET
def health(request):
    return HttpResponse()

@require_GET
def export(request):
    return HttpResponse()

urlpatterns = [path("", home), path("health", health), path("export", export)]
"""


def test_policy_on_what_init_proposes(project):
    project.write("manage.py", 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "conf")')
    project.write(
        "conf.py",
        """
        SECRET_KEY, ROOT_URLCONF = "not secret", "views"
        DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql"}}
        INSTALLED_APPS = [f"django.contrib.{app}" for app in ("auth", "contenttypes", "sessions")]
        MIDDLEWARE = [
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ]
        """,
    )
    project.write(
        "wsgi.py", "from django.core.wsgi import get_wsgi_application\napp = get_wsgi_application()"
    )
    project.write("views.py", VIEWS)
    project.write("page.html", "perms.not.asked\n{% if perms.auth.add_usr %}{% endif %}")
    assert 'actors="auth_user"' in project.hermetic("init").stdout
    declared = (project.root / "exercise.py").read_text()
    project.write("exercise.py", declared.replace(",\n)", ', public={"GET /health": "a probe"})'))

    steps, found = verify(project, "exercise,policy")
    assert steps == {"exercise": "passed", "policy": "failed"}, found
    assert sorted((f["code"], f["at"] or f["cause"].split()[1]) for f in found) == [
        ("X_OPERATION_UNGUARDED", "/export"),
        *(("X_PERMISSION_UNKNOWN", at) for at in ("page.html:2", "views.py:13", "views.py:8")),
    ]
    assert 'did you mean "auth.view_group"' in found[0]["fix"]

    project.write("page.html", "{% if 'auth.add_user' in perms %}{% endif %}")
    mended = VIEWS.replace("veiw", "view").replace("def export", "@login_required\ndef export")
    project.write("views.py", mended)
    with (project.root / "pyproject.toml").open("a") as file:
        file.write('[tool.hermetic.verify.policy]\npermissions."shop.refund" = "a backend"\n')
    assert verify(project, "policy") == ({"policy": "passed"}, [])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "shop/models.py": """
                    class User(SQLModel, table=True): ...
                    class Item(SQLModel, table=True):
                        owner_id: int = Field(foreign_key="user.id")
                    def create_access_token(subject, expires_delta): ...
                    """
            },
            ['tenants="user"', 'actors="user"', "create_access_token(user.id, timedelta(days=1))"],
        ),
        (
            {
                "schema.sql": """
                    CREATE TABLE public."orgs" (id int); create table accounts (id int);
                    create table users (org_id int references orgs, api_key text);
                    """
            },
            ['tenants="orgs"', 'actors="users"', "Bearer {user.api_key}"],
        ),
        ({"schema.sql": "create table people (id int)"}, ['(\n    actors="people"', "# sign_in="]),
        (
            {
                "manage.py": 'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "conf")',
                "conf.py": 'AUTH_USER_MODEL = "crm.Agent"',
                "crm/models.py": """
                    class Agent(AbstractUser): ...
                    class Team(models.Model): ...
                    class Lead(models.Model):
                        team = models.ForeignKey("crm.Team")
                    """,
            },
            ['tenants="crm_team"', 'actors="crm_agent",\n)'],
        ),
        (
            {
                "models.py": """
                    from flask_login import UserMixin
                    class AppUser(UserMixin, db.Model): ...
                    class Post(db.Model):
                        author_id = db.Column(db.ForeignKey(AppUser.id))
                    """
            },
            ['tenants="app_user"', 'actors="app_user",\n)'],
        ),
    ],
    ids=["a token", "a key", "no way in", "django", "flask"],
)
def test_init_proposes_and_never_overwrites(project, files, expected):
    for name, content in (files | {"main.py": "app = FastAPI()"}).items():
        project.write(name, content)
    proposed = project.hermetic("init", "--json").json["data"]["exercise"]
    assert [part for part in expected if part not in proposed] == [], proposed
    compile((project.root / "exercise.py").read_text(), "exercise.py", "exec")
    mine = project.write("exercise.py", "# Mine.")
    assert (project.hermetic("init").status, mine.read_text()) == (0, "# Mine.")


def document(schema=None, *, sent=True, path="/notes/{id}", status="200", **operation):
    content = {"content": {"application/json": {"schema": schema}}} if schema is not None else {}
    operation = {"responses": {status: {} if sent else content}} | operation
    operation |= {"requestBody": content} if sent and content else {}
    tree = {"properties": {"kids": {"items": {"$ref": "#/components/schemas/Tree"}}}}
    return {
        **{"openapi": "3.1.0", "paths": {path: {"post": operation}}},
        "components": {"schemas": {"Tree": tree, "Name": {"type": "string"}}},
    }


def changes(old, new):
    return "; ".join(line for lines in compatibility.breaking(old, new).values() for line in lines)


TEXT, NULL = {"type": "string"}, {"type": "null"}
TREE, NAME = ({"$ref": f"#/components/schemas/{name}"} for name in ("Tree", "Name"))
ONE = {"properties": {"a": TEXT}}
SCHEMAS = [  # The old, the new, what breaks for senders, and what for readers.
    (TREE, TREE, "", ""),
    (TEXT, {"allOf": [NAME]}, "", ""),
    (TEXT, {"anyOf": [TEXT, NULL]}, "", "is now string or null"),
    ({"type": "number"}, {"type": "integer"}, "is now integer", ""),
    ({"enum": ["a", "b"]}, {"const": "a"}, 'lost the value "b"', 'lost the value "b"'),
    ({"enum": ["a", "b"]}, {"oneOf": [{"const": "b"}, {"enum": ["a", "c"]}]}, "", ""),
    (TEXT, {"enum": ["a"]}, "only the values", ""),
    (ONE, {}, "", ".a is gone"),
    (ONE, {"additionalProperties": False}, ".a is now refused", ".a is gone"),
    (ONE, ONE | {"required": ["a"]}, ".a is now required", ""),
    (ONE | {"required": ["a"]}, ONE, "", ".a may now be missing"),
    ({"items": ONE}, {"items": {"properties": {"a": NULL}}}, "[].a was", "[].a was"),
    (TEXT, TEXT | {"maxLength": 5}, "maxLength 5", ""),
    (TEXT | {"maxLength": 5}, TEXT | {"maxLength": 6, "minLength": 0}, "", ""),
    ({"minimum": 0}, {"exclusiveMinimum": 0}, "exclusiveMinimum 0", ""),
    (TEXT, TEXT | {"pattern": "^a"}, 'pattern "^a"', ""),
]


def test_what_breaks_a_schema():
    for old, new, *expected in SCHEMAS:
        for sent, words in zip((True, False), expected, strict=True):
            found = changes(document(old, sent=sent), document(new, sent=sent))
            assert (words in found, bool(found)) == (True, bool(words)), (old, new, sent, found)


def test_what_breaks_an_operation():
    def taking(name, place, required=False, schema=TEXT, **more):
        parameter = {"name": name, "in": place, "required": required, "schema": schema}
        return document(parameters=[parameter], **more)

    form = {"required": True, "content": {"multipart/form-data": {"schema": ONE}}}
    for old, new, words in [
        (document(), document(path="/other"), "it is gone"),
        (document(), taking("q", "query"), ""),
        (document(), taking("q", "query", True), "the query parameter q is now required"),
        (taking("id", "path", True), taking("n", "path", True, path="/notes/{n}"), ""),
        (taking("X-A", "header", True), taking("x-a", "header", True), ""),
        (taking("q", "query"), taking("q", "query", schema={"type": "integer"}), "q was string"),
        (document(), document(status="201"), "no longer answers 200"),
        (document(status="404"), document(), ""),
        (document(ONE, sent=False), document(), "has no JSON"),
        (document(ONE), document(requestBody=form), "now required; the body was application/json"),
    ]:
        found = changes(old, new)
        assert (words in found, bool(found)) == (True, bool(words)), (words, found)


def test_a_range_breaks_just_when_it_refuses_a_number_that_it_took():
    draw = random.Random(1)
    tests = {
        **{"minimum": float.__ge__, "exclusiveMinimum": float.__gt__},
        **{"maximum": float.__le__, "exclusiveMaximum": float.__lt__},
    }

    def bounds():
        words = draw.sample(list(tests), draw.randrange(4))
        return {word: draw.randint(1, 3) * (-1.0 if "inimum" in word else 1.0) for word in words}

    def taken(schema):
        return {n for n in range(-9, 9) if all(tests[w](n / 2, to) for w, to in schema.items())}

    for old, new in ((bounds(), bounds()) for _ in range(500)):
        assert bool(narrowing.breaks(old, new, sent=True)) == bool(taken(old) - taken(new))


def test_schemas_past_the_limits_are_refused():
    deep, nested = {}, {}
    for _ in range(narrowing.DEEPEST + 2):
        deep, nested = {"items": deep}, {"allOf": [nested]}
    for schema in (deep, nested, {"allOf": [{"anyOf": [{}, {}]}] * 40}):
        with pytest.raises(HermeticError, match="X_OPENAPI_TOO_COMPLEX"):
            narrowing.breaks(schema, schema, sent=True)


def test_versions():
    later = [("1.10", "1.9"), ("v2", "1.9.9"), ("2030-02-01", "2030-01-31"), ("beta", "alpha")]
    assert all(compatibility.is_later(*pair) for pair in later)
    assert not any(compatibility.is_later(*p) for p in [("1.0.0", "1"), ("1", "2"), ("", "1")])


def test_assert_matches_openapi(project):
    project.configure("[tool.hermetic]\n")
    project.write("openapi.json", json.dumps(document(ONE, sent=False)))
    project.write(
        "test_it.py",
        f"""
        import hermetic, pytest

        def test_it():
            hermetic.assert_matches_openapi({document(ONE, sent=False)}, "openapi.json")
            with pytest.raises(AssertionError, match="answer.a is gone"):
                hermetic.assert_matches_openapi({document(TREE, sent=False)}, "openapi.json")
            with pytest.raises(hermetic.HermeticError, match="X_OPENAPI_INVALID"):
                hermetic.assert_matches_openapi(None, "openapi.json")
        """,
    )
    project.pytest().expect(passed=1)
