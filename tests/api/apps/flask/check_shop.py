import sys
from dataclasses import replace
from unittest.mock import Mock

import pytest
import shop

import hermetic
from hermetic import sandbox
from hermetic.api import app
from hermetic.api.operations import Call

DOCUMENT = """
openapi: 3.1.0
servers: [{url: /v1}]
paths:
  /a/{b}:
    post:
      parameters: [{name: c, in: query, explode: false}, {name: g, in: query, style: deepObject}]
      requestBody: {content: {text/plain: {}}}
"""


def fails(code, words):
    return pytest.raises(hermetic.HermeticError, match=f"(?s){code}.*{words}")


def other(**settings):
    return app.App(Mock(config=replace(sandbox.active().config, **settings)))


def test_sessions_errors_and_streams(api):
    assert [api.post("/count/up", data={"by": 5}).json()["count"] for _ in "ab"] == [2, 4]
    with pytest.raises(ZeroDivisionError):
        api.post("/count/up", data={"by": 0})
    assert api.get("/events").cut
    assert shop.closed == [True]
    with fails("X_SIGN_IN_FAILED", "nothing says how"):
        api.as_(object())


def test_operations():
    made = app.of(sandbox.active())
    put, count, events = made.operations
    assert (put.name, put.documented, put.handler.code.co_name) == (
        "PUT /notes/{number}",
        True,
        "put",
    )
    assert put.body.schema["properties"] == {"title": {"type": ["string", "null"]}}
    assert made.send(put, Call(path={"number": 1}, body={"title": None})).status == 200
    way, unit = count.parameters
    assert (way.schema["enum"], unit.name, unit.required) == (["up", "down"], "unit", False)
    assert (count.body.schema["required"], events.name) == (["by"], "GET /events")


def test_a_file_gives_the_operations_of_any_app(tmp_path):
    (path := tmp_path / "api.yaml").write_text(DOCUMENT)
    made = other(app="shop:bare", openapi=str(path))
    call = Call(path={"b": "é?"}, query={"c": [1, 2], "d": {"e": 3}, "f": None}, body="text")
    answer = made.send(made.operation("POST /v1/a/{b}"), call)
    assert answer.body.decode() == "/v1/a/é??c=1%2C2&e=3 text"
    call = Call(path={"b": 1}, query={"g": {"h": {"i": 2}}})
    assert made.send(made.operation("POST /v1/a/{b}"), call).body == b"/v1/a/1?g%5Bh%5D%5Bi%5D=2 "
    with fails("X_OPERATION_UNKNOWN", "openapi ="):
        other(app="shop:bare").operation("GET /")


def test_mistakes(monkeypatch):
    with fails("X_CONFIG_INVALID", r'write app = "shop:create_app\(\)"'):
        other(app="shop:create_app")
    with fails("X_TEST_FIXTURE_UNAVAILABLE", "no app"):
        other(app=None)
    made = other()
    monkeypatch.setattr(flask_spec(made), "to_dict", lambda: 1 / 0)
    with fails("X_OPENAPI_INVALID", "ZeroDivisionError"):
        made.operation("GET /")
    monkeypatch.setitem(sys.modules, "jsonschema_rs", None)
    with fails("X_TEST_FIXTURE_UNAVAILABLE", r"jsonschema-rs.*pytest-hermetic\[api\]"):
        other()


def flask_spec(made):
    return made.framework.app.extensions["flask-smorest"]["apis"][""]["ext_obj"].spec


def test_a_bare_request():
    request = hermetic.auth_request("http://a.test:81/b?c=1", method="post", bearer="t")
    assert (request.method, request.url) == ("POST", "http://a.test:81/b?c=1")
    assert request.authorization.token == "t"
    with fails("X_INVARIANT", "cannot tell"):
        hermetic.auth_request(framework="rails")
