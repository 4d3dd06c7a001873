import datetime
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import pytest
import shop

import hermetic
from hermetic import sandbox
from hermetic.api import app, wire
from hermetic.api.client import Api
from hermetic.api.operations import Call


def fails(code, words):
    return pytest.raises(hermetic.HermeticError, match=f"(?s){code}.*{words}")


def other(target):
    return app.App(Mock(config=replace(sandbox.active().config, app=target)))


def test_requests_arrive_as_written(api):
    response = api.post(
        "/echo/é a?x=1",
        params={"y": [True, "a&b"]},
        json={"on": datetime.date(2030, 1, 2)},
        headers={"X-A": "one\r\ntwo", "Cookie": "c=replaced"},
        cookies={"c": "1;d=2"},
    )
    got = response.json()
    assert (got["rest"], got["body"]) == ("é a", '{"on":"2030-01-02"}')
    assert got["query"] == [["x", "1"], ["y", "true"], ["y", "a&b"]]
    assert (got["headers"]["x-a"], got["cookies"]) == ("one%0D%0Atwo", {"c": "1%3Bd=2"})
    assert got["same_loop"]
    assert response.raise_for_status().url.host == "www.shop.test"
    assert api.post("/echo/", data={"a": [1, 2]}).json()["body"] == "a=1&a=2"
    large = api.post("/echo/", content="x" * 9000, headers={"Accept-Encoding": "gzip"})
    assert (large.headers["content-encoding"], large.json()["body"]) == ("gzip", "x" * 9000)
    sent = api.post("/upload", files={"file": ("a.csv", b"abc")}, data={"note": "é"})
    assert sent.json() == ["a.csv", "text/csv", 3, "é", ""]
    assert api.put("/plain/in/3").json() == {"number": 3}
    assert api.patch("/plain/in/3").status_code == 405
    with fails("X_INVARIANT", "takes no jsn"):
        api.post("/notes", jsn={})
    with fails("X_INVARIANT", "not text"):
        api.post("/notes", data="a=1")


@pytest.mark.asyncio
async def test_async_tests_and_threads_share_the_loop_and_the_lifespans_rows(api, db):
    assert (await api.get("/echo/")).json()["same_loop"]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: api.get("/echo/").json()["same_loop"], range(8)))
    assert db.value("select name from users") == "from the lifespan"


def test_cookies_and_redirects(api, clock, network):
    api.cookies["old"] = "0"
    response = api.post("/go?to=/echo/", json=1, follow_redirects=True)
    assert [each.status_code for each in response.history] == [303]
    assert (response.json()["method"], response.json()["cookies"]) == ("GET", {"brief": "1"})
    clock.advance("2m")
    assert api.get("/echo/narrow/a").json()["cookies"] == {"narrow": "2"}
    assert api.post("/go?to=/echo/&status=307", json=1, follow_redirects=True).json()["body"] == "1"
    assert api.post("/go?to=https://else.test/", follow_redirects=True).status_code == 303
    back = hermetic.Response(302, headers={"Location": "https://public.shop.test/echo/"})
    network.mock("https://pay.test/*", back, back, ConnectionResetError)
    assert api.post("/go?to=https://pay.test/", follow_redirects=True).status_code == 302
    told = "/go?to=https://pay.test/?then=https://public.shop.test/"
    assert api.post(told, follow_redirects=True).json()["method"] == "GET"
    with pytest.raises(ConnectionError):
        api.post(told, follow_redirects=True)
    with fails("X_API_ANSWER_ENDLESS", "redirects"):
        api.get("/round", follow_redirects=True)


def test_actors_have_their_own_headers_and_cookies(api, factory):
    assert not api.cookies
    user = factory.create("users", name="ada")
    got = (ada := api.as_(user)).get("/echo/").json()
    assert (got["headers"]["authorization"], got["cookies"]) == (
        "Bearer ada",
        {"user": str(user.id)},
    )
    for nobody in (api, ada.as_(None)):
        assert not nobody.get("/echo/").json()["headers"].keys() & {"authorization", "cookie"}
    with fails("X_SIGN_IN_FAILED", "AttributeError.*exercise.py:5"):
        api.as_(7)


def test_background_work_is_finished(api, db):
    api.post("/later")
    assert db.sql("select title from notes order by 1") == [("background",), ("task",)]


def test_errors_are_raised_or_kept(api):
    with pytest.raises(ZeroDivisionError):
        api.get("/crash")
    response = api.get("/crash", raises=False)
    assert (response.status_code, type(response.error)) == (500, ZeroDivisionError)


def test_endless_streams_are_cut(api, monkeypatch):
    response = api.get("/stream")
    assert (response.cut, response.text.count("data:")) == (True, 100)
    monkeypatch.setattr(wire, "EVENT_LIMITS", (100, 0.05))
    assert api.get("/stream?pause=600").cut
    monkeypatch.setattr(wire, "STREAM_LIMITS", (500, 10))
    with fails("X_API_ANSWER_ENDLESS", "still streaming"):
        api.get("/stream?kind=text/csv")


def test_each_request_is_a_unit_for_the_loop_detector(api, statements):
    for number in range(8):
        api.get(f"/notes/{number}")
    assert (statements.count(), statements.verdicts()) == (8, [])


def test_a_loop_within_one_request_fails(api, statements):
    api.get("/notes/1?times=8")


def test_idempotence_and_denial(api, factory):
    def add(title, **params):
        return lambda: api.post("/notes", json={"title": title}, params=params)

    assert hermetic.assert_idempotent(add("a", once=True)).status_code == 200
    for send, words in (
        (add("b"), "did more.*notes"),
        (add("!"), "got 422"),
        (add("a", once=True), "changed nothing"),
    ):
        with fails("X_TEST_NOT_IDEMPOTENT", words):
            hermetic.assert_idempotent(send)
    with fails("X_TEST_NOT_IDEMPOTENT", "did more.*mail to ada@shop.test"):
        hermetic.assert_idempotent(lambda: api.post("/welcome"))
    first, second = factory.create_list("notes", 2)
    hermetic.assert_denied(lambda: api.delete(f"/notes/{first.id}"))
    hermetic.assert_denied(lambda: api.delete(f"/notes/{first.id}?carelessly=1"), ignore="notes")
    with fails("X_TEST_NOT_DENIED", "403, but did.*notes"):
        hermetic.assert_denied(lambda: api.delete(f"/notes/{second.id}?carelessly=1"))
    with fails("X_TEST_NOT_DENIED", "got 200"):
        hermetic.assert_denied(add("c"))
    with fails("X_INVARIANT", "not a response"):
        hermetic.assert_denied(lambda: None)


def test_operations(api):
    shop_app = app.of(sandbox.active())
    found = {operation.name: operation for operation in shop_app.operations}
    undocumented = {name for name in found if not found[name].documented}
    assert undocumented == {"GET /echo/{rest}", "POST /echo/{rest}", "PUT /plain/in/{number}"}
    assert found["POST /notes"].handler.code is shop.add.__code__
    assert found["PUT /plain/in/{number}"].parameters[0].schema["type"] == "integer"
    assert {"/notes", "/v2/ping"} <= shop_app.document["paths"].keys()
    assert shop_app.send(found["GET /v2/ping"], Call()).body == b'"pong"'
    call = Call(header={"x-tag": ["a", 1]}, body={"file": b"\x89PNG", "note": 1})
    answer = shop_app.send(found["POST /upload"], call)
    assert answer.body == b'["upload.png","image/png",4,"1","a,1"]'
    assert shop_app.send(found["POST /upload"], Call(body={})).status == 422
    assert shop_app.operation("add_notes_post") is found["POST /notes"]
    with fails("X_OPERATION_UNKNOWN", 'mean "POST /notes"'):
        shop_app.operation("POST /note")


def test_a_contract_runs_as_the_clients_actor(api, factory, db):
    assert api.as_(factory.create("users")).contract("POST /notes", runs=2).status == "held"
    assert db.value("select count(*) from notes") == 0


def test_apps_without_a_lifespan_or_with_a_broken_one():
    bare = other("shop:without_lifespan")
    bare.start()
    with pytest.raises(RuntimeError, match="without an answer"):
        Api(bare).get("/")
    assert type(Api(bare).get("/cancelled", raises=False).error).__name__ == "CancelledError"
    bare.close()
    with fails("X_APP_LIFESPAN_FAILED", "startup raised KeyError.*shop.py"):
        other("shop:unstartable").start()


@pytest.mark.asyncio
async def test_a_bare_request():
    request = hermetic.auth_request(
        headers={"Authorization": "Basic a", "Cookie": "a=1"}, bearer="t", cookies={"b": "2"}
    )
    assert (request.method, str(request.url)) == ("GET", "https://example.test/")
    assert (request.headers["authorization"], request.cookies) == ("Bearer t", {"b": "2"})
    assert await request.body() == b""
