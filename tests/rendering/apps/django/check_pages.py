from pathlib import Path

import pytest
from django.contrib.auth.models import Group, User

from hermetic import HermeticError, sandbox
from hermetic.rendering import templates


def raised(code, work, *args, **keywords):
    with pytest.raises(HermeticError, match=code) as caught:
        work(*args, **keywords)
    return caught.value


def test_a_route_has_its_text_context_and_templates(render):
    made = [Group.objects.create(name=name) for name in ("Tea & cake", "Soap")]
    page = render("/")
    assert page.text == "Tea & cake each Soap each Guest"
    assert list(page.context["products"]) == made
    assert page.context["user"].is_anonymous
    assert page.templates == ["shop/home.html", "shop/base.html", "shop/row.html"]
    assert page.components == ["shop/row.html"]
    assert (page.meta.title, page.meta.lang, page.response.status_code) == ("Shop", "en", 200)
    assert repr(page).startswith("<Rendered shop/home.html: ")


def test_other_requests_are_not_recorded(render, api):
    page = render("/terms")
    assert "Guest" in api.get("/").text
    assert (page.templates, page.context) == ([], {})


def test_another_status_is_never_read_unawares(render):
    assert "redirects to /accounts/login/" in raised("X_RENDER_STATUS", render, "/account").cause
    assert "status=404" in raised("X_RENDER_STATUS", render, "/products/9").fix
    assert "Not Found" in render("/products/9", status=404).text
    assert render("/old", follow_redirects=True).meta.title == "Terms"
    assert "render.template(" in raised("X_INVARIANT", render, "shop/row.html").fix


def test_an_actor_is_seen_by_routes_and_templates(render):
    ada = render.as_(User.objects.create(username="ada"))
    page = ada("/account")
    assert (page.one("h1").text, page.templates) == ("ada", ["account.html"])
    assert page.context["user"].username == "ada"
    assert ada.template("shop/form.html", url="/products/1").text == "ada at product"
    assert ada.template("account.html").one("input")["name"] == "csrfmiddlewaretoken"
    assert render.template("shop/form.html").text == "AnonymousUser at home"


def test_a_template_has_the_tags_of_a_request(render):
    form = render.template("shop/form.html", url="/nowhere")
    assert (form.one("form")["action"], form.one("img")["src"]) == ("/products/7", "/static/a.png")
    assert len(form.one("input")["value"]) == 64
    row = render.template("shop/row.html", {"product": "<b>"})
    assert (row.one("tr.product").text, row.context["product"]) == ("<b> each", "<b>")


def test_a_middleware_that_answers_does_not_stop_a_template(render):
    from django.conf import settings
    from django.test import override_settings

    first = ["django.middleware.security.SecurityMiddleware", *settings.MIDDLEWARE]
    with override_settings(MIDDLEWARE=first, SECURE_SSL_REDIRECT=True):
        assert render.template("shop/row.html", url="http://shop.test/").text == "each"


def test_errors_are_at_their_template_and_line(render):
    places = {
        "shop/outer.html": "templates/shop/inner.html:3",
        "shop/syntax.html": "templates/shop/syntax.html:2",
        "syntax.html": "jinja2/syntax.html:2",
    }
    for name, place in places.items():
        assert raised("X_TEMPLATE_FAILED", render.template, name).at.endswith(place)
    assert raised("X_TEMPLATE_FAILED", render, "/broken/outer").at.endswith("inner.html:3")
    with pytest.raises(ZeroDivisionError):
        render("/broken/view")
    assert "shop/row.html" in raised("X_TEMPLATE_UNKNOWN", render.template, "shop/rows.html").fix
    raised("X_TEMPLATE_UNKNOWN", render.template, "../settings.py")


def test_a_file_has_a_name(render):
    found = templates.of(sandbox.active())
    assert found.name_of(Path("templates/shop/row.html")) == "shop/row.html"
    assert found.name_of(Path("jinja2/account.html")) == "account.html"
    assert "move it under" in raised("X_TEMPLATE_UNKNOWN", found.name_of, Path("urls.py")).fix


@pytest.mark.asyncio
async def test_a_template_may_query_in_an_async_test(render, db):
    db.sql("insert into auth_group (name) values ('Tea')")
    page = render.template("shop/home.html", {"products": Group.objects.all()})
    assert page.one(".product").text == render("/").one(".product").text == "Tea each"
    assert page.components == ["shop/row.html"]
