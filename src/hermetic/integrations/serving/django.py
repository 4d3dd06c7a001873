"""Django in the server: set up as for tests, with static files as runserver has them."""

import os
from pathlib import Path
from typing import Any
from weakref import WeakSet

from asgiref.sync import SyncToAsync, ThreadSensitiveContext
from django.apps import apps
from django.conf import settings
from django.core import mail
from django.db.backends.base import base
from django.test.utils import override_settings

from hermetic import children
from hermetic.hooks import around
from hermetic.integrations.django import connections, setup, storage
from hermetic.integrations.serving.traffic import App, Message, Receive, Send
from hermetic.network.policy import LOOPBACK
from hermetic.patching import when_imported


class Django:
    def __init__(self) -> None:
        self._connections: WeakSet[Any] = WeakSet()
        self._overridden: Any = None
        connections.install(base)

        @around(base.BaseDatabaseWrapper, "connect")
        def _(connect: Any, wrapper: Any) -> None:
            self._connections.add(wrapper)
            connect(wrapper)

        when_imported("django.contrib.staticfiles.storage", _plain_names)
        setup.start(_adjust)

    def serve(self, app: Any, is_asgi: bool) -> Any:
        if apps.is_installed("django.contrib.staticfiles") and settings.STATIC_URL:
            from django.contrib.staticfiles import handlers

            kind = handlers.ASGIStaticFilesHandler if is_asgi else handlers.StaticFilesHandler
            app = kind(app)
        return _on_kept_threads(app) if is_asgi else app

    def override(self, changed: dict[str, Any]) -> None:
        if self._overridden:
            self._overridden.disable()
        if "ALLOWED_HOSTS" in changed:
            changed["ALLOWED_HOSTS"] = [*changed["ALLOWED_HOSTS"], LOOPBACK]
        self._overridden = override_settings(**changed)
        self._overridden.enable()

    def reset(self) -> None:
        """No request is in flight, so each thread's connection is idle."""
        getattr(mail, "outbox", []).clear()
        for each in list(self._connections):
            if each.vendor == "postgresql" and not each.in_atomic_block:
                each.inc_thread_sharing()
                connections.tidy(each)
                each.dec_thread_sharing()


def _adjust(given: Any) -> None:
    given.ALLOWED_HOSTS = [*given.ALLOWED_HOSTS, LOOPBACK]
    given.SECURE_SSL_REDIRECT = False  # Nothing listens for TLS.
    if (files := Path(os.environ[children.SANDBOX], "files")).exists():  # As a command has it.
        scratch = storage.Scratch(None, files)
        scratch.divert_settings(given)
        when_imported("django.core.files.storage.filesystem", scratch.install)


def _plain_names(module: Any) -> None:
    """The finders know no hashed name, and there may be no manifest."""

    @around(module.HashedFilesMixin, "url")
    def _(url: Any, files: Any, name: str, force: bool = False) -> Any:
        parent: Any = super(module.HashedFilesMixin, files)
        return parent.url(name)


def _on_kept_threads(app: App) -> App:
    """Each request would get a new thread, and so a new connection to the database."""
    idle: list[Any] = []

    async def serve(scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        lane = idle.pop() if idle else ThreadSensitiveContext()
        SyncToAsync.thread_sensitive_context.set(lane)
        await app(scope, receive, send)
        idle.append(lane)

    return serve
