"""The `render` fixture and the steps that read pages, on apps that have their own tests."""

import shutil
from pathlib import Path

APPS = Path(__file__).with_name("apps")
DJANGO = """
[tool.hermetic]
app = "django.core.wsgi:get_wsgi_application()"
[tool.hermetic.database]
migrate = { django = "settings" }
"""
LIMITS = """
[tool.hermetic.verify.budgets]
script_bytes = 300
response_bytes = 2000
statements = 4
"""


def copy(project, name):
    """Returns the number of its tests. Here they are check_*.py, so that our own run skips them."""
    shutil.copytree(APPS / name, project.root, dirs_exist_ok=True)
    tests = (project.root / "check_pages.py").rename(project.root / "test_pages.py")
    return tests.read_text().count("def test_")


def django(project, more=""):
    project.configure(DJANGO + more)
    project.share_templates("rendering", "django")
    return copy(project, "django")


def test_django_and_its_jinja_backend(project):
    project.plugins("asyncio")
    tests = django(project)
    project.pytest("-o", "asyncio_default_fixture_loop_scope=function").expect(passed=tests)


def test_starlette_flask_and_a_bare_environment(project):
    project.configure('[tool.hermetic]\napp = "shop:starlette"')
    tests = copy(project, "jinja")
    project.pytest().expect(passed=tests)


def verify(project, only, **variables):
    run = project.hermetic("verify", "--json", "--only", only, **variables)
    steps = {step["name"]: step for step in run.json["data"]["steps"]}
    causes = [f"{each['code']} {each['cause']}" for each in run.json["findings"]]
    return steps, causes, run


def test_planted_faults_are_red_and_their_repairs_green(project):
    django(project, LIMITS + 'routes."GET /prodcts/{pk}".statements = 9\n')
    steps, causes, run = verify(project, "budgets,seo", FAULTS="1")
    assert [step["status"] for step in steps.values()] == ["failed", "failed"], run.output
    expected = [
        'X_OPERATION_UNKNOWN tool.hermetic.verify.budgets.routes names "GET /prodcts/{pk}"',
        "X_BUDGET_UNMEASURED GET / loads the script https://cdn.shop.test/chart.js,",
        "X_BUDGET_UNMEASURED GET / loads the script /static/gone.js,",
        "X_BUDGET_EXCEEDED GET / loads 5",
        "X_BUDGET_EXCEEDED GET /products/{pk} sends 6 statements, and its limit is 4",
        "X_BUDGET_EXCEEDED GET /export answers with 3,002 bytes, and its limit is 2,000",
        "X_BUDGET_UNMEASURED GET /offers/{code} could not be measured: it answered 404",
        "X_SEO_DESCRIPTION_UNUSABLE GET /products/{pk} has no description",
        "X_SEO_TITLE_MISSING GET /terms?lang=de&v=2 has no title",
        "X_SEO_PAGE_UNREACHED GET /offers/{code} could not be read without signing in",
        "X_SEO_PAGE_UNREACHED GET /gone could not be read without signing in: it answered 404",
    ]
    assert len(causes) == len(expected), causes
    for cause, start in zip(sorted(causes), sorted(expected), strict=True):
        assert cause.startswith(start), causes
    assert "400  /heavy.js" in "".join(causes)
    assert "in shop/product.html, write <meta" in run.stdout

    django(project, LIMITS + 'external."https://cdn.shop.test/chart.js" = 100\n')
    steps, causes, run = verify(project, "exercise,budgets,seo")
    assert [step["status"] for step in steps.values()] == ["passed"] * 3, run.output
    assert steps["seo"]["note"] == (
        "4 pages; left out: GET /broken/{name}; disallowed: GET /draft; noindex: GET /hidden; "
        "fragments: GET /fragment"
    )
    surveys = (project.root / "surveys").read_text()
    assert surveys == "..", "each run reads the pages once, for all its steps"


API = """
from fastapi import FastAPI
from fastapi.responses import HTMLResponse, PlainTextResponse

app = FastAPI(openapi_url=None)
app.get("/notes")(lambda: [])
app.get("/health", response_class=HTMLResponse)(lambda: "ok")
"""
CRASHES = """
app.get("/sitemap.xml")(lambda: 1 / 0)
app.get("/robots.txt")(lambda: PlainTextResponse("", 503))
"""


def test_an_api_is_skipped_and_a_sitemap_that_crashes_is_not(project):
    project.schema("create table notes (id serial primary key);", top='app = "shop:app"')
    project.write("shop.py", API)
    steps, _, run = verify(project, "budgets,seo")
    assert [step["status"] for step in steps.values()] == ["skipped"] * 2, run.output
    assert steps["seo"]["note"] == "the app serves no page; fragments: GET /health"
    project.write("shop.py", API + CRASHES)
    _, causes, run = verify(project, "seo")
    assert [cause.split()[:3] for cause in sorted(causes)] == [
        ["X_SEO_PAGE_UNREACHED", "GET", path] for path in ("/robots.txt", "/sitemap.xml")
    ], run.output
    assert "500 for ZeroDivisionError" in run.stdout
