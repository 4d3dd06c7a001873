"""How `budgets` and `seo` judge what the pass has handed on."""

import pytest

from hermetic import config
from hermetic.errors import HermeticError
from hermetic.verify import pages
from hermetic.verify.pages import robots
from hermetic.verify.step import Context
from hermetic.verify.steps import budgets, seo

COST = {"response_bytes": 100, "statements": 3, "scripts": {"inline": 10}}
APP = 'app = "shop:app"\n[tool.hermetic.database]'
HEAD = {"title": "Tea", "description": "Our teas", "noindex": False, "is_whole": True}


def route(status=200, reached=True, public=False, denied=False, **head):
    anyone = {"path": "/a", "status": status, "answered": str(status), "denied": denied}
    anyone |= {"html": HEAD | {"template": None} | head} if status == 200 else {}
    return {"at": None, "reached": reached, "public": public, "anyone": anyone, "costs": [COST]}


@pytest.fixture
def judge(tmp_path):
    def run(step, routes, settings="", site=None, top=APP):
        name = step.__name__.rpartition(".")[2]
        toml = f"[tool.hermetic]\n{top}\n[tool.hermetic.verify.{name}]\n{settings}"
        (tmp_path / "pyproject.toml").write_text(toml)
        earlier = {"exercise": {pages.FACT: {"routes": routes, "site": site or {}}}}
        outcome = step.run(Context(name, config.load(tmp_path), tmp_path, earlier=earlier))
        return [each.code for each in outcome.findings] or (
            "skipped" if outcome.skipped else "passed"
        )

    return run


def test_a_route_s_own_limit_wins_over_patterns_and_defaults(judge):
    routes = {"GET /a": route()}
    own = 'statements = 1\nroutes."GET /a".statements = {}\nroutes."GET *".statements = {}'
    assert judge(budgets, routes, own.format(3, 2)) == "passed"
    assert judge(budgets, routes, own.format(2, 9)) == ["X_BUDGET_EXCEEDED"]
    assert judge(budgets, routes, "script_bytes = 0") == ["X_BUDGET_EXCEEDED"]
    assert judge(budgets, routes) == "skipped"
    assert judge(budgets, routes, 'statements = 0\nexempt."GET /a" = "a report"') == "skipped"


def test_what_cannot_be_measured_is_red_unless_it_has_a_reason(judge):
    routes = {"GET /a": route(), "GET /off": {"off": True}, "POST /b": {"failed": "it hung"}}
    assert judge(budgets, routes, "script_bytes = 10") == "passed"
    assert judge(budgets, routes, "statements = 3") == ["X_BUDGET_UNMEASURED"]
    assert judge(budgets, routes, 'routes."GET /off".statements = 3') == ["X_BUDGET_UNMEASURED"]


@pytest.mark.parametrize(
    ("step", "settings", "top"),
    [
        (budgets, "statements = 3", ""),
        (budgets, 'statements = "3"', None),
        (budgets, 'routes."GET /a" = 3', None),
        (budgets, 'routes."GET /a".queries = 3', None),
        (seo, 'exempt."GET /a" = ""', None),
        (seo, "description = { shortest = 50, longest = 10 }", None),
    ],
)
def test_bad_settings(judge, step, settings, top):
    with pytest.raises(HermeticError, match="X_CONFIG_INVALID"):
        judge(step, {}, settings, top='app = "a:b"' if top is None else top)


@pytest.mark.parametrize(
    "words", [None, "", "TEA", "None", "{{ summary }}", "Lorem ipsum dolor", "-"]
)
def test_unusable_descriptions(judge, words):
    assert judge(seo, {"GET /a": route(description=words)}) == ["X_SEO_DESCRIPTION_UNUSABLE"]
    assert judge(seo, {"GET /a": route(description=words, noindex=True)}) == "skipped"


def test_the_length_of_a_description_is_the_project_s_to_limit(judge):
    routes = {"GET /a": route()}
    assert judge(seo, routes, "description = { shortest = 8, longest = 8 }") == "passed"
    for limit in ("shortest = 9", "longest = 7"):
        assert judge(seo, routes, f"description.{limit}") == ["X_SEO_DESCRIPTION_UNUSABLE"]


def test_only_pages_that_may_be_public_must_be_reached(judge):
    for private in (route(403, denied=True), route(302), route(404), route(204)):
        assert judge(seo, {"GET /": route(), "GET /b": private}) == "passed"
    for unknown in (
        route(404, reached=False),
        route(404, public=True),
        route(500),
        {"failed": "?"},
    ):
        assert judge(seo, {"GET /": route(), "GET /b": unknown}) == ["X_SEO_PAGE_UNREACHED"]
        assert (
            judge(seo, {"GET /": route(), "GET /b": unknown}, 'exempt."GET /b" = "x"') == "passed"
        )
    assert judge(seo, {"GET /": route()}, site={"failed": "?"}) == ["X_SEO_PAGE_UNREACHED"]
    assert (
        judge(seo, {"GET /": {"is_data": True}, "GET /b": route(404, reached=False)}) == "skipped"
    )
    assert judge(seo, {}, top="") == "skipped"
    assert judge(seo, {"GET /": route(title=None)}, top='app = "shop:app"') == "skipped"


def test_robots_txt():
    rules = robots.rules(
        "\ufeffUser-agent: other\r\nUSER-AGENT: *\r\nuser-agent: more\r\nDisallow: /shop # why\r\n"
        "Allow: /shop/open\nDisallow: /*.pdf$\nDisallow: /a?[b]\nDisallow: /tie\nAllow: /tie\n"
        "Disallow: /gr%C3%B6\nDisallow:\n\nUser-agent: other\nDisallow: /"
    )
    closed = ["/shop", "/shopping", "/x/y.pdf", "/a?[b]", "/größe"]
    opened = ["/", "/shop/open/1", "/y.pdf?x", "/axb", "/tie"]
    assert [path for path in closed + opened if robots.allows(rules, path)] == opened
    assert robots.forbids_indexing(["max-snippet: 5", " NONE"])
    assert not robots.forbids_indexing(["otherbot: nofollow", "noindex"])
    assert not robots.forbids_indexing(["max-image-preview:none"])
