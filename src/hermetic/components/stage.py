"""A page that shows one state at a time, and answers its requests."""

from contextlib import closing
from functools import cached_property
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from hermetic.components import shell, stubs
from hermetic.components.library import Library
from hermetic.components.states import State
from hermetic.components.stubs import ORIGIN, Stub
from hermetic.components.watch import Watch
from hermetic.errors import HermeticError
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from playwright.sync_api import Page, Route, WebSocketRoute

_ASSETS = ("script", "stylesheet", "image", "font", "media", "manifest", "texttrack")
_APP_SECONDS = 30


class Stage:
    def __init__(self, sandbox: Sandbox, library: Library, page: "Page") -> None:
        self._sandbox, self._library, self.page = sandbox, library, page
        self.watch = Watch(page)
        self._stubs: tuple[Stub, ...] = ()
        self._document: str | None = None
        self._fetched: dict[str, tuple[int, str, bytes]] = {}
        page.route("**/*", self._answer)
        page.route_web_socket("**/*", self._talk)

    def show(self, state: State, theme: str) -> None:
        """Moves the sandbox's clock to the state's instant. Its timers stay held afterwards."""
        __tracebackhide__ = True
        if state.instant:
            self._sandbox.controls.clock.set(state.instant)
        self.watch.begin(str(state), state.expected_errors)
        self._document = shell.document(self._sandbox, self._library, state, theme)
        self._stubs = state.stubs
        # An address of its own, since the audit tells findings apart by theirs.
        self.page.goto(f"{ORIGIN}/{quote(state.component, '')}")
        self.watch.settle(state.timers)
        if not self.page.evaluate("(host) => !!document.querySelector(host)", shell.HOST):
            cause = f"{state} is not in the page: it was removed, or the page was left"
            raise HermeticError("X_TEST_ISLAND_NO_MOUNT", cause, "keep its scripts within it")

    def _stub(self, method: str, url: str) -> Stub | None:
        return next((stub for stub in self._stubs if stub.answers(method, url)), None)

    def _answer(self, route: "Route") -> None:
        request = route.request
        url, address = request.url, stubs.address(request.url)
        if self._document is not None and request.is_navigation_request():
            document, self._document = self._document, None
            route.fulfill(body=document, content_type="text/html; charset=utf-8")
        elif stub := self._stub(request.method, url):
            self.watch.excused.add(url)
            if stub.kind == "pending":
                self.watch.held.add(request)
            elif stub.kind == "offline":
                route.abort("internetdisconnected")
            else:
                route.fulfill(status=stub.status, headers=stub.headers, body=stub.body)
        elif request.resource_type not in _ASSETS or request.method != "GET":
            self._unstubbed(request.method, url)
            # 204 leaves the page where it is, as an aborted navigation would not.
            route.fulfill(status=204) if request.is_navigation_request() else route.abort()
        elif address == url:
            route.fallback()  # Another host's, which the seal mocks or refuses.
        elif file := self._file(unquote(urlsplit(url).path)):
            route.fulfill(path=file)
        else:
            status, kind, body = self._fetched.get(address) or self._from_app(address)
            route.fulfill(status=status, content_type=kind, body=body)

    def _talk(self, socket: "WebSocketRoute") -> None:
        if not (stub := self._stub("GET", socket.url)):
            self._unstubbed("GET", socket.url)
        elif stub.kind == "offline":
            socket.close(code=1011)
        elif stub.kind != "pending":
            socket.send(stub.body)

    def _unstubbed(self, method: str, url: str) -> None:
        self.watch.excused.add(url)
        address = stubs.address(url)
        stub = f'request = "{method} {address.partition("?")[0]}"\njson = {{}}'
        self.watch.fault(
            "X_TEST_ISLAND_REQUEST_UNSTUBBED",
            f"sent {method} {address}, which no stub answers",
            f"after that state, write\n[[states.stubs]]\n{stub}",
        )

    @cached_property
    def _folders(self) -> set[Path]:
        named = [*self._library.styles, *self._library.scripts]
        return {asset.parent.resolve() for asset in named if isinstance(asset, Path)}

    def _file(self, path: str) -> Path | None:
        """A configured file, or one that it may refer to: beside it, or beside its folder."""
        if not path.startswith(shell.FILES) or "\0" in path:
            return None
        file = (self._library.root / path.removeprefix(shell.FILES)).resolve()
        near = any(file.is_relative_to(folder.parent) for folder in self._folders)
        return file if near and file.is_file() else None

    def _from_app(self, address: str) -> tuple[int, str, bytes]:
        """The app's server starts only once a component needs a file of it."""
        from hermetic.browser import served

        found = 404, "text/plain", b""
        if address.startswith(shell.FILES) or not self._sandbox.config.app:
            return found
        try:
            place = urlsplit(served.of(self._sandbox).url).netloc
            with closing(HTTPConnection(place, timeout=_APP_SECONDS)) as connection:
                connection.request("GET", address)
                with connection.getresponse() as answer:
                    # The browser would follow a redirect past this page's routing.
                    status = 502 if answer.status // 100 == 3 else answer.status
                    found = status, answer.getheader("content-type", ""), answer.read()
        except HermeticError as error:
            self.watch.faults[error.code] = error
        except (OSError, HTTPException) as error:
            self.watch.notes[f"the app did not send {address}: {error}"] = None
        self._fetched[address] = found
        return found
