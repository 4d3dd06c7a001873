"""The routes of a Django project, its documents, and what its requests need."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

from asgiref.sync import SyncToAsync, ThreadSensitiveContext
from django.apps import apps
from django.conf import settings
from django.core.signals import got_request_exception
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.forms import BaseForm

from hermetic.api import frameworks
from hermetic.api.frameworks import Framework, Route
from hermetic.hooks import around
from hermetic.integrations.django.connections import tidy
from hermetic.integrations.routes.django import documents, files, urls, views
from hermetic.sandbox import Sandbox

_CSRF_SECRET = "hermetic" * 4
_CSRF_IN_SESSION = "_csrftoken"


class Routes(Framework):
    def __init__(self, app: Any) -> None:
        super().__init__(app)
        self._lanes: dict[int, Any] = {}
        _install()

    def documents(self, only: str | None = None) -> list[dict[str, Any]]:
        return documents.of(list(urls.walk()), only)

    def routes(self) -> Iterator[Route]:
        for url in urls.walk():
            yield from views.routes(url)

    def host(self) -> str:
        hosts = tuple(settings.ALLOWED_HOSTS)
        return _host(hosts) if hosts else "localhost"

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Under ASGI each request would get a new thread, and so a new connection."""
        lane = self._lanes.setdefault(threading.get_ident(), ThreadSensitiveContext())
        token = SyncToAsync.thread_sensitive_context.set(lane)
        try:
            yield
        finally:
            SyncToAsync.thread_sensitive_context.reset(token)

    def pass_csrf(self, headers: dict[str, str], cookies: dict[str, str]) -> None:
        if settings.CSRF_USE_SESSIONS:
            secret = _secret_in_session(cookies)
        else:
            secret = cookies.setdefault(settings.CSRF_COOKIE_NAME, _CSRF_SECRET)
        name = settings.CSRF_HEADER_NAME.removeprefix("HTTP_").lower().replace("_", "-")
        headers.setdefault(name, secret)
        # With a cookie domain, Django holds a Referer to that domain, but an Origin to the host.
        headers.setdefault("origin", "/".join(headers["referer"].split("/")[:3]))

    def log_in(self, actor: Any) -> dict[str, str] | None:
        if not apps.is_installed("django.contrib.auth"):
            return None
        from django.contrib.auth import get_user_model
        from django.test import Client

        model = get_user_model()
        if not isinstance(actor, model):
            actor = model._base_manager.get(pk=getattr(actor, model._meta.pk.column))
        client = Client()
        client.force_login(actor)
        name = settings.SESSION_COOKIE_NAME
        cookies = {name: client.cookies[name].value}
        if settings.CSRF_USE_SESSIONS:  # Now, so that the write is not taken for a request's.
            _secret_in_session(cookies)
        return {"Cookie": f"{name}={cookies[name]}"}

    def scratch_files(self, sandbox: Sandbox) -> AbstractContextManager[object]:
        return files.copies(sandbox)

    def release(self) -> None:
        while self._lanes:
            if thread := SyncToAsync.context_to_thread_executor.pop(self._lanes.popitem()[1], None):
                with thread, suppress(RuntimeError):  # Python is exiting, and has ended it.
                    thread.submit(connections.close_all)
        if threading.current_thread() is not threading.main_thread():
            connections.close_all()


_host = cache(frameworks.allowed_host)


def _secret_in_session(cookies: dict[str, str]) -> str:
    name = settings.SESSION_COOKIE_NAME
    session = import_module(settings.SESSION_ENGINE).SessionStore(cookies.get(name))
    secret: str = session.setdefault(_CSRF_IN_SESSION, _CSRF_SECRET)
    if session.modified:
        session.save()
        cookies[name] = session.session_key
    return secret


def _raised(**_: object) -> None:
    frameworks.note(sys.exception())


@cache
def _install() -> None:
    got_request_exception.connect(_raised)

    @around(BaseForm, "is_valid")
    def _(is_valid: Any, form: Any) -> Any:
        if not (valid := is_valid(form)) and frameworks.caught.get() is not None:
            named = {n: form.add_prefix(n) for n in form.fields}
            frameworks.note_invalid({named.get(n): told for n, told in form.errors.items()})
        return valid

    @around(BaseDatabaseWrapper, "close_if_unusable_or_obsolete")
    def _(close: Any, self: Any) -> None:
        """Django calls this at both ends of a request. A connection that holds nothing of the
        request is as good as a new one."""
        if frameworks.caught.get() is None:
            close(self)
        elif not self.in_atomic_block:
            is_brief = self.vendor == "postgresql" and self.settings_dict["CONN_MAX_AGE"] == 0
            (tidy if is_brief else close)(self)
