"""Django's engines: its own, and its backend for Jinja."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from traceback import walk_tb
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from django.apps import apps
from django.conf import settings
from django.core.exceptions import SuspiciousFileOperation
from django.core.handlers.base import BaseHandler
from django.core.handlers.wsgi import WSGIRequest
from django.http import Http404, HttpResponse
from django.template import TemplateDoesNotExist
from django.template import engines as backends
from django.template.base import Node, Template
from django.template.context import Context, RequestContext
from django.template.loader_tags import ExtendsNode
from django.urls import resolve
from django.utils._os import safe_join

from hermetic.api import wsgi
from hermetic.api.app import App
from hermetic.api.wire import Message
from hermetic.hooks import around
from hermetic.rendering.engines import names_in, usage

_BUILT_IN = ("True", "False", "None")


class Backend:
    def __init__(self, backend: Any) -> None:
        self._backend = backend

    def folders(self) -> list[Path]:
        loaders = getattr(getattr(self._backend, "engine", None), "template_loaders", ())
        found = [folder for each in loaders for folder in getattr(each, "get_dirs", tuple)()]
        return list(map(Path, found or self._backend.template_dirs))

    def names(self) -> Iterator[str]:
        return names_in(self.folders())

    def has(self, name: str) -> bool:
        try:
            self._backend.get_template(name)
        except TemplateDoesNotExist:
            return False
        return True

    def render(self, name: str, context: dict[str, Any], request: Message) -> str:
        template, made = self._backend.get_template(name), WSGIRequest(wsgi.environ(request))
        outcome: list[str | Exception] = []

        def view() -> None:
            with suppress(Http404, AttributeError):  # The second is of a project with no URLs.
                made.resolver_match = resolve(made.path_info, getattr(made, "urlconf", None))
            try:
                outcome.append(str(template.render(context, made)))
            except Exception as error:  # Django would answer it with a page.
                outcome.append(error)

        made.hermetic_view = view
        _middleware(tuple(settings.MIDDLEWARE))(made)
        if not outcome:  # A middleware answered, as one does that asks for a login.
            view()
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]


@cache
def _middleware(_: tuple[str, ...]) -> Callable[[Any], object]:
    """The project's, which gives a request its user, session, messages and language."""

    def answer(request: Any) -> Any:
        request.hermetic_view()
        return HttpResponse()

    handler = BaseHandler()
    handler._get_response = answer
    handler.load_middleware()
    chain: Callable[[Any], object] = handler._middleware_chain
    return chain


def find(app: App | None) -> list[Backend]:
    return list(map(Backend, backends.all())) if apps.ready else []


@cache
def watch() -> None:
    """Not by Template._render, which Django's test set-up replaces."""

    @around(Template, "render")
    def _(render: Any, template: Any, context: Any) -> Any:
        if (noting := usage.get()) is None:
            return render(template, context)
        if noting.current:
            noting.note(template.name, component=True)
            return render(template, context)
        with noting.rendering(template.name, {}) as use:
            use.html = render(template, context)
        return use.html

    @contextmanager
    def with_processors(bind: Any, context: Any, template: Any) -> Iterator[None]:
        with bind(context, template):
            if (noting := usage.get()) and noting.current and not noting.current.context:
                given = context.flatten().items()
                noting.current.context = {n: each for n, each in given if n not in _BUILT_IN}
            yield

    for kind in (Context, RequestContext):
        around(kind, "bind_template")(with_processors)

    @around(ExtendsNode, "get_parent")
    def _(get_parent: Any, node: Any, context: Any) -> Any:
        parent = get_parent(node, context)
        if noting := usage.get():
            noting.note(parent.name, component=False)
        return parent


def static(url: str, origin: str) -> Path | None:
    """Django serves none of these itself, but under runserver."""
    start = urljoin(origin, settings.STATIC_URL or "/")
    if not (apps.is_installed("django.contrib.staticfiles") and url.startswith(start)):
        return None
    from django.contrib.staticfiles import finders

    name = unquote(urlsplit(url.removeprefix(start)).path)
    collected = settings.STATIC_ROOT  # Only there do names have their hashes.
    with suppress(SuspiciousFileOperation):
        for found in (finders.find(name), collected and safe_join(collected, name)):
            if found and Path(found).is_file():
                return Path(found)
    return None


def locate(error: BaseException) -> str | None:
    """Django itself tells the line only where the engine's `debug` is on."""
    place = None
    for frame, _ in walk_tb(error.__traceback__):
        if frame.f_code is Node.render_annotated.__code__:
            token = (owner := frame.f_locals["self"]).token
        elif frame.f_code is Template.compile_nodelist.__code__:
            owner, token = frame.f_locals["self"], getattr(error, "token", None)
        else:
            continue
        if token:
            place = f"{owner.origin.name}:{token.lineno}"
    return place
