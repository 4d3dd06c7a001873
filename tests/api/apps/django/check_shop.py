import linecache
from dataclasses import replace
from unittest.mock import Mock

import pytest
import urls
from django.contrib.auth.models import User
from django.test import override_settings
from shop.models import Note, Tag

import hermetic
from hermetic import sandbox
from hermetic.api import app
from hermetic.api.client import Api
from hermetic.api.operations import Call


@pytest.fixture(scope="module")
def asgi():
    config = replace(sandbox.active().config, app="django.core.asgi:get_asgi_application()")
    made = app.App(Mock(config=config))
    made.start()
    yield made
    made.close()


@pytest.fixture
def clients(api, asgi):
    return api, Api(asgi)


def test_sessions_hosts_and_csrf(clients, db):
    user = User.objects.create(username="ada")
    [row] = db.sql("select * from auth_user")
    for in_session in (False, True):
        with override_settings(ALLOWED_HOSTS=[".shop.test"], CSRF_USE_SESSIONS=in_session):
            for api, actor in zip(clients, (user, row), strict=True):
                assert api.post("/who").json()["user"] == ""
                assert api.as_(actor).post("/who").json()["user"] == "ada"
                hermetic.assert_denied(lambda: api.post("/who", csrf=False), ignore=["*session"])  # noqa: B023


def test_a_connection_is_kept_unless_it_holds_a_setting(clients):
    for api in clients:
        assert api.get("/who").json()["pid"] == api.get("/who?tenant=1").json()["pid"]
        assert api.get("/who").json()["tenant"] is None


def test_the_error_behind_a_500_is_kept(clients):
    for api in clients:
        with pytest.raises(ZeroDivisionError):
            api.post("/crash/1/ab.txt", json={"items": []})


@pytest.mark.asyncio
async def test_from_an_async_test(clients, factory):
    user = factory.create("auth_user", username="ada", is_active=True)
    for api in clients:
        assert (await api.as_(user).post("/who")).json()["user"] == "ada"


def test_one_operation_needs_no_whole_document():
    fresh = app.App(sandbox.active())
    alone = fresh.find("PUT /rest/notes/{id}/")
    assert "generated" not in vars(fresh)
    assert list(fresh.framework.documents("GET /count/{}")[-1]["paths"]) == ["/count/{tagId}"]
    [whole] = [each for each in fresh.operations if each.name == alone.name]
    assert (alone.body, alone.responses, alone.handler) == (
        whole.body,
        whole.responses,
        whole.handler,
    )


def test_operations(api):
    shop = app.of(sandbox.active())
    found = {operation.name: operation for operation in shop.operations}
    assert [name for name in found if not found[name].documented] == [
        *("GET /who", "POST /who", "POST /upload"),
        *("GET /crash/{year}/{_0}.txt", "POST /crash/{year}/{_0}.txt"),
        *("GET /new", "POST /new", "GET /tags/{slug}"),
    ]
    assert len(found) == 8 + 9
    assert found["GET /ninja/double/{number}"].handler.code is urls.double.__code__
    assert found["GET /count/{tagId}"].handler.code.co_name == "count"
    update, tag = found["PUT /rest/notes/{id}/"], ("shop_tag", "id")
    assert update.handler.table == "shop_note"
    for name, line in ((update.name, "class NoteViews"), ("GET /who", "def who")):
        file, _, number = found[name].handler.at.rpartition(":")
        assert linecache.getline(file, int(number)).startswith(line)
    assert found["GET /new"].handler.at is None
    assert update.handler.fields == {
        **{"id": ("shop_note", "id"), "by_slug": ("shop_tag", "slug")},
        **{"tag": tag, "more.id": tag},
    }
    assert "id" not in update.body.schema["properties"]
    assert found["GET /tags/{slug}"].handler.fields == {"slug": ("shop_tag", "slug")}
    crash = found["POST /crash/{year}/{_0}.txt"]
    year, letters = (parameter.schema for parameter in crash.parameters)
    assert (year["type"], letters["pattern"]) == ("integer", "^(?:[a-c]{2})$")
    assert crash.body.schema["required"] == ["items"]
    answer = shop.send(crash, Call(path={"year": 1, "_0": "ab"}, body={"items": []}))
    assert (answer.status, type(answer.error)) == (500, ZeroDivisionError)
    assert shop.send(found["POST /rest/scans/"], Call(body={"page": b"a"})).body == b"true"


def test_a_hook_that_needs_the_whole_document_gets_it(api, monkeypatch):
    from drf_spectacular.settings import spectacular_settings

    def hook(result, **_):
        result["components"]["schemas"]["Notes"]["title"] = "Hooked"
        return result

    monkeypatch.setattr(spectacular_settings, "POSTPROCESSING_HOOKS", [hook])
    framework = app.of(sandbox.active()).framework
    document = framework.documents("GET /count/{}")[-1]
    assert document["components"]["schemas"]["Notes"]["title"] == "Hooked"


def test_forms(api):
    shop, tag = app.of(sandbox.active()), Tag.objects.create(slug="a")
    new = shop.operation("POST /new")
    assert new.handler.fields == dict.fromkeys(["tag", "more"], ("shop_tag", "id"))
    assert new.body.schema["properties"]["kind"] == {"enum": ["a", "b"]}
    assert new.body.schema["properties"]["title"]["maxLength"] == 20
    assert new.body.schema["required"] == ["title", "kind", "tag"]
    call = Call(body={"title": "t", "kind": "a", "tag": tag.id, "more": [tag.id]})
    assert shop.send(new, call).status == 302
    assert Note.objects.get().more.get() == tag
    headers = shop.credentials(User.objects.create(username="ada"))
    answer = shop.send(shop.operation("POST /upload"), Call(body={"file": b"a"}), headers)
    assert answer.body == b'{"valid": true}'


def test_a_contract_works_on_copies_of_the_files(api, tmp_path):
    with override_settings(MEDIA_ROOT=tmp_path):
        storages = urls.default_storage, urls.vault
        for storage in storages:
            storage.save("kept.txt", urls.ContentFile("real"))
        api.as_(User.objects.create(username="filer")).contract("POST /upload", runs=2)
        assert [storage.listdir("")[1] for storage in storages] == [["kept.txt"]] * 2
        assert urls.default_storage.path("a") == str(tmp_path / "a")


def test_a_bare_request():
    request = hermetic.auth_request(cookies={"a": "1"}, bearer="t", framework="django")
    assert (request.COOKIES, request.headers["authorization"]) == ({"a": "1"}, "Bearer t")
    assert request.user.is_anonymous
    assert request.is_secure()
