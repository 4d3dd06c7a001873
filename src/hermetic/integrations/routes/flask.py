"""The routes of a Flask app, and the documents of flask-smorest."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from flask import got_request_exception

from hermetic.api import frameworks
from hermetic.api.frameworks import CONVERTERS, METHODS, Framework, Route
from hermetic.api.operations import Handler, Operation, Parameter
from hermetic.integrations.routes import guesses

_VARIABLE = re.compile(r"<(?:(\w+)(?:\((.*?)\))?:)?(\w+)>")


def _raised(sender: object, exception: BaseException, **_: object) -> None:
    frameworks.note(exception)


class Routes(Framework):
    def __init__(self, app: Any) -> None:
        super().__init__(app)
        got_request_exception.connect(_raised)

    def host(self) -> str:
        config = self.app.config
        return config["SERVER_NAME"] or frameworks.allowed_host(config.get("TRUSTED_HOSTS") or ())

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
    return Operation(
        method, path, (*parameters, *query), body, {}, rule.endpoint, False, Handler(code)
    )
