"""The routes of a Flask app, and the documents of flask-smorest."""

import re
import sys
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from flask import Flask, got_request_exception, request, session
from werkzeug.exceptions import HTTPException

from hermetic.api import frameworks, wire, wsgi
from hermetic.api.frameworks import CONVERTERS, METHODS, Framework, Route
from hermetic.api.operations import Handler, Operation, Parameter
from hermetic.hooks import around
from hermetic.integrations.routes import guesses, wtforms
from hermetic.patching import when_imported

_VARIABLE = re.compile(r"<(?:(\w+)(?:\((.*?)\))?:)?(\w+)>")


def _raised(sender: object, exception: BaseException, **_: object) -> None:
    frameworks.note(exception)


@cache
def _install() -> None:
    got_request_exception.connect(_raised)
    when_imported("wtforms.form", wtforms.watch)
    when_imported("flask_wtf.csrf", wtforms.accept_our_token)

    @around(Flask, "handle_user_exception")
    def _(handle: Any, app: Any, error: Exception) -> Any:
        """Flask sends no signal for an error that a handler of every Exception makes a 5xx of."""
        answer = handle(app, error)
        if frameworks.caught.get() is None or _is_foreseen(app, error):
            return answer
        if (answer := app.make_response(answer)).status_code >= 500:
            frameworks.note(error)
        return answer


def _is_foreseen(app: Any, error: Exception) -> bool:
    kinds = (
        kind for at in (*request.blueprints, None) for kind in app.error_handler_spec[at][None]
    )
    return isinstance(error, (HTTPException, *(kind for kind in kinds if kind is not Exception)))


class Routes(Framework):
    def __init__(self, app: Any) -> None:
        super().__init__(app)
        _install()

    def host(self) -> str:
        config = self.app.config
        return config["SERVER_NAME"] or frameworks.allowed_host(config.get("TRUSTED_HOSTS") or ())

    def pass_csrf(self, headers: dict[str, str], cookies: dict[str, str]) -> None:
        if "flask_wtf.csrf" in sys.modules:
            headers.setdefault(wtforms.HEADER, wtforms.TOKEN)

    def log_in(self, actor: Any) -> dict[str, str] | None:
        """By Flask-Login, from the client's own address and agent, to which it may tie a session."""
        if (manager := getattr(self.app, "login_manager", None)) is None:
            return None
        headers = {"host": self.host(), "user-agent": "hermetic"}
        with self.app.request_context(wsgi.environ(wire.Message("GET", "/", "", headers))):
            user = actor if hasattr(actor, "get_id") else manager.user_callback(str(actor.id))
            if user is None:
                return None
            sys.modules["flask_login"].login_user(user, force=True)
            response = self.app.response_class()
            self.app.session_interface.save_session(self.app, session, response)
        cookies = response.headers.getlist("set-cookie")
        return {"Cookie": "; ".join(cookie.partition(";")[0] for cookie in cookies)}

    def documents(self, only: str | None = None) -> list[dict[str, Any]]:
        apis = self.app.extensions.get("flask-smorest", {}).get("apis", {})
        return [each["ext_obj"].spec.to_dict() for each in apis.values()]

    def routes(self) -> Iterator[Route]:
        for rule in self.app.url_map.iter_rules():
            view = self.app.view_functions.get(rule.endpoint)
            if view is None or rule.endpoint.rpartition(".")[2] == "static":
                continue
            kind = getattr(view, "view_class", None)
            path = _VARIABLE.sub(r"{\3}", rule.rule)
            for method in (method for method in METHODS if method in (rule.methods or METHODS)):
                code = getattr(kind, method.lower(), None) or getattr(
                    kind, "dispatch_request", view
                )
                read = partial(_operation, method, path, rule, code)
                yield Route(method, path, read, frameworks.is_own(kind or view))


def _operation(method: str, path: str, rule: Any, view: Any) -> Operation:
    parameters = []
    for kind, arguments, name in _VARIABLE.findall(rule.rule):
        schema = CONVERTERS.get(kind, CONVERTERS["str"])
        if kind == "any":
            schema = {"type": "string", "enum": [a.strip(" '\"") for a in arguments.split(",")]}
        parameters.append(Parameter(name, "path", schema, True))
    code = frameworks.code_of(view)
    query, body = guesses.inputs(code, method)
    body = (method != "GET" and wtforms.body(view)) or body
    return Operation(
        method, path, (*parameters, *query), body, {}, rule.endpoint, False, Handler(code)
    )
