"""The methods, model and input of a Django view."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from hermetic.api import frameworks
from hermetic.api.frameworks import METHODS, Route
from hermetic.api.operations import Handler, Operation
from hermetic.api.wire import FORM, JSON
from hermetic.integrations.routes import guesses
from hermetic.integrations.routes.django import documents, fields
from hermetic.integrations.routes.django.urls import Url

_NOT_OURS = ("django.views.static", "django.contrib.staticfiles", "ninja.openapi")


def routes(url: Url) -> Iterator[Route]:
    view = url.view
    kind = getattr(view, "cls", None) or getattr(view, "view_class", None)
    if getattr(getattr(view, "func", view), "__module__", "").startswith(_NOT_OURS):
        return
    for method, function in _functions(view, kind).items():
        own = frameworks.is_own(kind) if kind else frameworks.is_own(function)
        # A library's view that the project gives a model or a form is the project's.
        own = own or bool(_given(view).keys() & {"model", "queryset", "form_class"})
        if method in METHODS and (own or not url.borrowed or hasattr(view, "cls")):
            yield Route(method, url.path, partial(_operation, method, url, kind, function), own)


def _given(view: Any) -> dict[str, Any]:
    return getattr(view, "initkwargs", None) or getattr(view, "view_initkwargs", {})


def _functions(view: Any, kind: Any) -> dict[str, Any]:
    if (ninja := documents.ninja_operations(view)) is not None:
        return {method: each.view_func for each in ninja for method in each.methods}
    if kind is None:
        return dict.fromkeys(_methods(view), view)
    allowed = _given(view).get("http_method_names", kind.http_method_names)
    actions = getattr(view, "actions", None) or {name: name for name in allowed}
    found = {
        m.upper(): getattr(kind, a) for m, a in actions.items() if m in allowed and hasattr(kind, a)
    }
    if found.get("PUT") and not frameworks.is_own(found["PUT"]) and hasattr(kind, "get_form"):
        del found["PUT"]  # Django's form views only pass it on to post().
    return {method: _held(function).get("func", function) for method, function in found.items()}


def _held(function: Any) -> dict[str, Any]:
    """The variables that a library's decorator closed over, as @api_view does over the function."""
    code = getattr(function, "__code__", None)
    if code is None or not code.co_qualname.startswith(("api_view.", "require_http_methods.")):
        return {}
    return dict(inspect.getclosurevars(function).nonlocals)


def _methods(view: Any) -> list[str]:
    """Those that a decorator allows, or else GET and those that the source mentions."""
    layer = view
    while layer is not None:
        if allowed := _held(layer).get("request_method_list"):
            return list(allowed)
        layer = getattr(layer, "__wrapped__", None)
    text = guesses.source(frameworks.code_of(view))
    named = [method for method in METHODS[1:] if re.search(rf"""["'.]{method}\b""", text)]
    return ["GET", *(named or ["POST"] * bool(re.search(r"request\.(body|FILES)", text)))]


def _operation(method: str, url: Url, kind: Any, function: Any) -> Operation:
    def setting(name: str) -> Any:
        return _given(url.view).get(name, getattr(kind, name, None))

    code = frameworks.code_of(function)
    query, body = guesses.inputs(code, method)
    form = setting("serializer_class") or setting("form_class") or _form_in(function)
    holders = (setting("queryset"), getattr(form, "Meta", None))
    model = next(
        filter(None, [setting("model"), *(getattr(h, "model", None) for h in holders)]), None
    )
    model = model if hasattr(model, "_meta") else None
    columns: dict[str, tuple[str, str]] = {}
    if method != "GET" and not (method == "DELETE" and kind):
        with suppress(Exception):  # A form may need arguments that only its view has.
            if form is None and setting("fields"):
                form = fields.form_of(model, setting("fields"))
            properties, required, columns = fields.read(form)
            media_type = JSON if hasattr(form, "many_init") else FORM
            body = guesses.body(media_type, properties, [] if method == "PATCH" else required)
    if model:
        lookups = {
            setting("pk_url_kwarg") or "pk": "pk",
            setting("slug_url_kwarg"): setting("slug_field"),
            setting("lookup_url_kwarg") or setting("lookup_field"): setting("lookup_field"),
        }
        for name in (p.name for p in url.parameters if p.name in lookups):
            columns = columns | fields.column(name, model, lookups[name])
    handler = Handler(code, model and model._meta.db_table, columns, kind)
    parameters = (*url.parameters, *query)
    return Operation(method, url.path, parameters, body, {}, url.name, False, handler)


def _form_in(function: Any) -> Any:
    """The form or serializer that a function of the project's names."""
    inner = inspect.unwrap(function)
    named = guesses.named(inner) if inspect.isfunction(inner) and frameworks.is_own(inner) else ()
    return next(
        (each for each in named if inspect.isclass(each) and hasattr(each, "is_valid")), None
    )
