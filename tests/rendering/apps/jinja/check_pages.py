import copy
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import shop

from hermetic import HermeticError, sandbox
from hermetic.rendering import templates
from hermetic.rendering.handle import Render


def configured(app):
    """The same sandbox with another app, which spares a run for each."""
    other = copy.copy(sandbox.active())
    other.config = replace(other.config, app=app)
    return other


def test_starlette_tells_layouts_from_components(render):
    for _ in range(2):  # The second time, Jinja has the macros in its cache.
        page = render("/notes/1")
        assert page.templates == ["note.html", "base.html", "macros.html", "who.html"]
        assert page.components == ["macros.html", "who.html"]
    assert (page.text, page.context["number"], page.context["year"]) == ("GUEST next 2030", 1, 2030)


def test_starlette_gives_a_template_its_middleware_and_routes(render, api):
    page = render.template("note.html", {"number": 4}, headers={"X-Who": "ada"})
    assert (page.text, page.one("a")["href"]) == ("ADA next 2030", "https://testserver/notes/5")
    assert render.template("note.html", {"number": 4}, url="/locked").one("p").text == "NOBODY"
    assert "next" in api.get("/notes/1").text


def test_an_async_environment(render, api):
    for page in (render("/awaited"), render.template("whole.html", {"name": "Ada"})):
        assert (page.text, page.context) == ("Dear Ada", {"name": "Ada"})
        assert (page.templates, page.components) == (["whole.html", "part.html"], ["part.html"])
    assert api.get("/awaited").text == "Dear Ada"


def test_an_error_is_at_its_line(render):
    with pytest.raises(HermeticError, match=r"X_TEMPLATE_FAILED.*'number' is undefined") as caught:
        render.template("note.html")
    assert caught.value.at.endswith("pages/note.html:3")
    with pytest.raises(HermeticError, match=r"the last line of Python was .*test_pages\.py"):
        render.template("mail.html", {"name": type("Odd", (), {"__str__": lambda _: 1 / 0})()})


def test_flask_has_its_hooks_processors_and_streams():
    render = Render(flask := configured("shop:create_flask()"))
    page = render("/")
    assert (page.text, page.templates) == ("streamed guest 2031", ["home.html"])
    assert page.context["name"] == "streamed"
    page = render.template("home.html", {"name": "alone"}, url="/locked")
    assert (page.text, page.one("a")["href"]) == ("alone guest 2031", "/static/a.css")
    assert templates.of(flask).name_of(Path("templates/home.html")) == "home.html"


def test_an_environment_needs_no_app():
    render = Render(configured(None))
    assert render.template("mail.html", {"name": "Ada"}).text == "Dear Ada"
    assert shop.mails.get_template("mail.html").render(name="Bo") == "<p>Dear Bo"
    with pytest.raises(HermeticError, match=r'did you mean "mail\.html"'):
        render.template("mails.html")
    with pytest.raises(HermeticError, match="no app is configured"):
        render("/")


def test_a_missing_extra_has_its_install_line(monkeypatch, request):
    monkeypatch.setitem(sys.modules, "selectolax", None)
    line = r"needs selectolax\n.*pytest-hermetic\[api\]"
    with pytest.raises(HermeticError, match=line):
        request.getfixturevalue("render")
