"""A page that shows one state at a time, and answers its requests."""

from contextlib import closing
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
    from playwright.sync_api import Frame, Page, Route, WebSocketRoute

_ASSETS = ("script", "stylesheet", "image", "font", "media", "manifest", "texttrack")
_APP_SECONDS = 30


class Stage:
    def __init__(self, sandbox: Sandbox, library: Library, page: "Page") -> None:
        self._sandbox, self._library, self.page = sandbox, library, page
        self.watch = Watch(page)
        self._stubs: tuple[Stub, ...] = ()
        self._document: str | None = None
        self._fetched: dict[str, tuple[int, str, bytes]] = {}
        self._arriving: State | None = None
        page.on("framenavigated", self._arrived)
        page.route("**/*", self._answer)
        page.route_web_socket("**/*", self._talk)

    def show(self, state: State, theme: str) -> None:
        """Moves the sandbox's clock to the state's instant. Its timers stay held afterwards."""
        __tracebackhide__ = True
        if state.instant:
            self._sandbox.controls.clock.set(state.instant)
        self.watch.begin(str(state), state.expected_errors)
        self._document = shell.document(self._sandbox, self._library, state, theme)
        self._stubs, self._arriving = state.stubs, state
        # An address of its own, since the audit tells findings apart by theirs.
        self.page.goto(f"{ORIGIN}/{quote(state.component, '')}")
        self.watch.settle(state.timers)
        if not self.page.evaluate("(host) => !!document.querySelector(host)", shell.HOST):
            cause = f"{state} is not in the page: it was removed, or the page was left"
            raise HermeticError("X_TEST_ISLAND_NO_MOUNT", cause, "keep its scripts within it")

    def _arrived(self, frame: "Frame") -> None:
        """What the last state did as it was left is not this one's fault."""
        if self._arriving and frame is self.page.main_frame:
            self.watch.begin(str(self._arriving), self._arriving.expected_errors)
            self._arriving = None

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
            self._unstubbed(request.method, url, html="hx-request" in request.headers)
            if request.is_navigation_request():
                route.fulfill(status=204)  # It leaves the page where it is.
            else:
                self.watch.held.add(request)  # A failure would bring errors of its own.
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

    def _unstubbed(self, method: str, url: str, *, html: bool = False) -> None:
        address = stubs.address(url)
        stub = f'request = "{method} {address.partition("?")[0]}"\n'
        stub += 'html = ""' if html else "json = {}"
        self.watch.fault(
            "X_TEST_ISLAND_REQUEST_UNSTUBBED",
            f"sent {method} {address}, which no stub answers",
            f"after that state, write\n[[states.stubs]]\n{stub}",
        )

    def _file(self, path: str) -> Path | None:
        """A configured style or script, or a font, image or module that one refers to."""
        parts = path.removeprefix(shell.FILES).split("/")
        if not path.startswith(shell.FILES) or ".." in parts or "\0" in path:
            return None
        return file if (file := self._library.root.joinpath(*parts)).is_file() else None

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
