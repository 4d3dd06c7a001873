"""The project's web app, loaded once and called in this process."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from hermetic import callsite, extras, layout
from hermetic.api import asgi, declaration, documents, frameworks, jar, listing, wire, wsgi
from hermetic.api.operations import Answer, Call, Operation
from hermetic.database import observer, statements
from hermetic.errors import HermeticError, blaming, nearest
from hermetic.sandbox import Sandbox

T = TypeVar("T")
_SAFE = ("GET", "HEAD", "OPTIONS", "TRACE")
_SHORTEST_SECRET = 12
_NAME_IT = 'write app = "shop.main:app" under [tool.hermetic], naming the ASGI or WSGI app'
_MAIN = threading.main_thread()
_apps: "dict[Sandbox, App]" = {}


def of(sandbox: Sandbox) -> "App":
    """With its lifespan started."""
    __tracebackhide__ = True
    if sandbox not in _apps:
        app = App(sandbox)
        app.start()
        _apps[sandbox] = app
        sandbox.on_close(app.close)
    _apps[sandbox].listen_again()
    return _apps[sandbox]


class App:
    def __init__(self, sandbox: Sandbox) -> None:
        __tracebackhide__ = True
        self.sandbox, config = sandbox, sandbox.config
        extras.require("api", "calling the app", *extras.API)
        if not config.app:
            raise HermeticError("X_TEST_FIXTURE_UNAVAILABLE", "no app is configured", _NAME_IT)
        self.application = layout.load(config.root, config.app, "app")
        self.is_asgi = is_asgi(self.application, config.app)
        self.framework = frameworks.detect(self.application)
        self._listens = self._is_deaf = False
        self._server: asgi.Server | None = None
        self._thread: ThreadPoolExecutor | None = None
        self._found: dict[str, Operation] = {}

    def start(self) -> None:
        __tracebackhide__ = True
        try:
            if self.is_asgi:
                statements.on_listen.append(self._note_listening)
                self.sandbox.on_new_schema.append(self._note_new_schema)
                self.server().start()
        except BaseException:
            self.close()
            raise

    def _note_listening(self) -> None:
        """A request's LISTEN ends with it, and the test's own is not the app's."""
        if frameworks.caught.get() is None and threading.current_thread() is not _MAIN:
            self._listens = True

    def _note_new_schema(self) -> None:
        self._is_deaf = self._listens

    def listen_again(self) -> None:
        """A new schema ends the connection on which a lifespan listens, so it is run again.

        No other lifespan is: pools mend themselves, and many can be opened only once.
        """
        __tracebackhide__ = True
        if self._is_deaf and self._server and not self._server.serving:
            self._server.restart()
            self._is_deaf = False

    def close(self) -> None:
        __tracebackhide__ = True
        _apps.pop(self.sandbox, None)
        with suppress(ValueError):  # It is WSGI, or closed already.
            statements.on_listen.remove(self._note_listening)
            self.sandbox.on_new_schema.remove(self._note_new_schema)
        server, thread, self._server, self._thread = self._server, self._thread, None, None
        self.framework.release()
        if thread:
            with thread:
                thread.submit(self.framework.release)
        if server:
            server.close()

    @cached_property
    def exercise(self) -> declaration.Exercise:
        __tracebackhide__ = True
        return declaration.load(self.sandbox.config)

    @cached_property
    def generated(self) -> list[dict[str, Any]]:
        """The documents that the app itself makes."""
        return self._generate(None)

    @cached_property
    def document(self) -> dict[str, Any] | None:
        return listing.merged(self.generated or self._committed)

    @cached_property
    def operations(self) -> list[Operation]:
        __tracebackhide__ = True
        return self._list(self.generated, None)

    def find(self, name: str) -> Operation | None:
        """By its name or identifier. By its name, only its own part of a document is generated."""
        __tracebackhide__ = True
        if name not in self._found and "operations" not in vars(self):
            method, _, path = name.partition(" ")
            if path.startswith("/"):
                only = frameworks.key(method, path)
                with suppress(HermeticError):  # An app's hook may count on the whole document.
                    self._found |= {o.name: o for o in self._list(self._generate(only), only)}
        if name in self._found:
            return self._found[name]
        return next((o for o in self.operations if name in (o.name, o.identifier)), None)

    def operation(self, name: str) -> Operation:
        __tracebackhide__ = True
        if found := self.find(name):
            return found
        fix = 'name its document as openapi = "openapi.json" under [tool.hermetic]'
        if self.operations:
            fix = f'did you mean "{nearest(name, (o.name for o in self.operations))}"?'
        raise HermeticError("X_OPERATION_UNKNOWN", f"the app has no operation {name!r}", fix)

    def send(
        self,
        operation: Operation,
        call: Call,
        headers: Mapping[str, Any] | None = None,
        cookies: Mapping[str, Any] | None = None,
    ) -> Answer:
        """Keeps no cookies, and never raises for an error of the app's."""
        message = wire.message(operation, call)
        if any(operation.responses.values()):
            message.headers["accept"] = f"{wire.JSON}, */*"
        message.headers |= {name.lower(): wire.header(h) for name, h in (headers or {}).items()}
        signed_in = jar.parse(message.headers.pop("cookie", ""))
        drawn = {name: content for name, content in call.cookie.items() if content is not None}
        signed_in |= jar.encoded(cookies or {})
        answer = self.deliver(message, jar.encoded(drawn) | signed_in)
        sent = " ".join(map(str, [*(headers or {}).values(), *signed_in.values()])).split()
        secrets = sorted({word for word in sent if len(word) >= _SHORTEST_SECRET}, key=len)
        return replace(answer, credentials=tuple(reversed(secrets)))

    def deliver(self, message: wire.Message, cookies: dict[str, str], csrf: bool = True) -> Answer:
        self.listen_again()
        headers, reply = message.headers, wire.Reply()
        headers.setdefault("host", self.framework.host())
        headers.setdefault("accept", "*/*")
        headers.setdefault("user-agent", "hermetic")
        if message.body or message.method not in _SAFE:
            headers["content-length"] = str(len(message.body))
        if csrf and message.method not in _SAFE:
            headers.setdefault("referer", f"{message.scheme}://{headers['host']}/")
            self.blocking(self.framework.pass_csrf, headers, cookies)
        if cookies:
            headers["cookie"] = jar.joined(cookies)
        copy_context().run(self._serve, message, reply)
        return reply.answer()

    def credentials(self, actor: Any) -> dict[str, str]:
        """The headers that sign a row or a model's instance in."""
        __tracebackhide__ = True
        sign_in = self.exercise.sign_in
        fix = 'in exercise.py, write hermetic.Exercise(sign_in=lambda user: {"Authorization": ...})'
        with blaming("X_SIGN_IN_FAILED", "signing in raised", fix), observer.changed(excuses=1):
            headers = self.blocking(sign_in or self.framework.log_in, actor)
            if inspect.isawaitable(headers):
                headers = self.server().run(headers)
        if not isinstance(headers, Mapping):
            cause = f"sign_in returned {type(headers).__name__}, and not a dict of headers"
            cause = cause if sign_in else "nothing says how an actor signs in"
            raise HermeticError("X_SIGN_IN_FAILED", cause, fix)
        return dict(headers)

    def _serve(self, message: wire.Message, reply: wire.Reply) -> None:
        """Runs in a context of its own, as a server's request does."""
        frameworks.caught.set(reply.errors)
        frameworks.invalid.set(reply.invalid)
        observer.ambient.set(observer.ambient.get()._replace(request=reply))
        if self.is_asgi:
            server = self.server()
            with self.framework.serving():
                server.run(server.call(message, reply))
        else:
            self.blocking(wsgi.call, self.application, message, reply)

    def server(self) -> asgi.Server:
        self._server = self._server or asgi.Server(self.application)
        return self._server

    def blocking(self, work: Callable[..., T], *args: Any) -> T:
        """Django refuses to query on a thread whose event loop is running."""
        __tracebackhide__ = True
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            self._thread = self._thread or ThreadPoolExecutor(1, "app")
            return self._thread.submit(copy_context().run, work, *args).result()
        return work(*args)

    @cached_property
    def _committed(self) -> list[dict[str, Any]]:
        config = self.sandbox.config
        return [documents.read(config.root / config.openapi)] if config.openapi else []

    def _generate(self, only: str | None) -> list[dict[str, Any]]:
        __tracebackhide__ = True
        made = self._asking(self.framework.documents, only)
        return [documents.checked(document) for document in made]

    def _list(self, generated: list[dict[str, Any]], only: str | None) -> list[Operation]:
        __tracebackhide__ = True
        chosen = generated or self._committed
        return self._asking(lambda: listing.operations(chosen, self.framework.routes(), only))

    def _asking(self, work: Callable[..., T], *args: Any) -> T:
        __tracebackhide__ = True
        try:
            with observer.changed(excuses=1):
                return self.blocking(work, *args)
        except HermeticError:
            raise
        except Exception as error:
            problem = f"or the URL map could not be made: {type(error).__name__}: {error}"
            at = callsite.raising_line(error)
            raise documents.invalid(problem, "correct the route that it names", at) from None


def is_asgi(app: Any, target: str) -> bool:
    """An ASGI app takes three arguments, and a WSGI app two."""
    __tracebackhide__ = True
    if callable(app) and not inspect.isclass(app):
        if inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(app.__call__):
            return True
        for count in (2, 3):
            try:
                inspect.signature(app, follow_wrapped=False).bind(*range(count))
            except TypeError:
                continue
            return count == 3
    fix = f'if it makes the app, write app = "{target}()"' if callable(app) else _NAME_IT
    raise HermeticError("X_CONFIG_INVALID", f'app = "{target}" is no ASGI or WSGI app', fix)
