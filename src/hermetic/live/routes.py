"""Subscriptions to the app's own routes."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hermetic.api import asgi, wire
from hermetic.errors import HermeticError
from hermetic.live import links
from hermetic.live.events import Parser
from hermetic.live.hub import Hub
from hermetic.live.reading import Arrival, View, decoded
from hermetic.live.subscription import Subscription

_MOMENT = 0.002


@dataclass(frozen=True, repr=False)
class Request:
    url: str
    params: Mapping[str, Any]
    headers: Mapping[str, str]
    resume: Callable[[Any], Mapping[str, Any]] | None
    hello: Any = None
    subprotocols: Sequence[str] = ()


class Route(Subscription):
    def __init__(self, hub: Hub, request: Request, view: View) -> None:
        super().__init__(hub, wire.addressed("GET", request.url).path, view)
        self._request = request
        self._link: links.AsgiLink | links.WsgiLink | None = None

    def _message(self, position: Any) -> wire.Message:
        request = self._request
        made = wire.addressed("GET", request.url)
        made.scheme = made.scheme.replace("ws", "http")
        more = request.resume(position) if request.resume and position is not None else {}
        query = wire.form(wire.pairs({**request.params, **more}))
        made.query = "&".join(filter(None, (made.query, query)))
        made.headers |= {name.lower(): wire.header(to) for name, to in request.headers.items()}
        made.headers.setdefault("host", self._hub.app().framework.host())
        made.headers.setdefault("user-agent", "hermetic")
        return made

    def _dial(
        self, link: links.AsgiLink | links.WsgiLink, message: wire.Message, offer: list[str] | None
    ) -> None:
        __tracebackhide__ = True
        link.open(message, offer)
        self._link, self._hub.loop = link, link.loop
        if not link.answered.wait(self._hub.timeout):
            raise self._hub.unsettled(f"the app has not answered at {self._name}")
        if link.status >= 500 or not link.status:
            link.ended.wait(asgi.PATIENCE)
        self._raise()

    def _refused(self, link: links.Link, answer: str) -> HermeticError:
        fix = "check the path, and sign in with subscribe.as_(actor)"
        meta: dict[str, object] = {"status": link.status or 500, "close_code": link.close_code}
        return HermeticError("X_LIVE_REFUSED", f"{self._name} {answer}", fix, meta=meta)

    def _catch_up(self) -> None:
        __tracebackhide__ = True
        self._hub.settle()

    def _digest(self) -> int:
        if self._link and self._link.is_over and self._state == "open":
            self._state, self._close_code = "closed", self._link.close_code
        return super()._digest()

    def _wait_for_one(self) -> None:
        """A stream that never rests still has a next message."""
        __tracebackhide__ = True
        self._hub.settle(until=lambda: self._received < len(self._messages))
        self._raise()

    def _disconnect(self, *, abruptly: bool) -> None:
        link, self._link = self._link, None
        if link is None or link.ended.is_set():
            return
        link.leave(abruptly=abruptly)
        if not link.ended.wait(_MOMENT) or link.tasks:
            self._let_it_tidy_up()
        if not link.ended.is_set():
            link.stop()
            self._let_it_tidy_up()

    def _let_it_tidy_up(self) -> None:
        with suppress(HermeticError):
            self._hub.rest(time.monotonic() + asgi.PATIENCE)


class WebSocket(Route):
    def send(self, message: Any) -> None:
        __tracebackhide__ = True
        if not isinstance(self._link, links.AsgiLink) or self._link.is_over:
            self._raise()
            cause = f"{self._name} is {self.state}, so nothing can be sent"
            raise HermeticError("X_LIVE_CLOSED", cause, "call network.online(), or reopen()")
        content = message if isinstance(message, str | bytes) else wire.dump(message)
        field = "bytes" if isinstance(content, bytes) else "text"
        self._link.send({"type": "websocket.receive", field: content})

    def _connect(self, *, resuming: bool) -> None:
        __tracebackhide__ = True
        request, position = self._request, self._position
        link = links.link(self._hub.app(), self._arrive, self._errors)
        if not isinstance(link, links.AsgiLink):
            cause = "a WebSocket needs an ASGI app, and the configured one is WSGI"
            fix = 'write app = "mysite.asgi:application" under [tool.hermetic]'
            raise HermeticError("X_TEST_FIXTURE_UNAVAILABLE", cause, fix)
        message = self._message(position)
        message.headers.setdefault("origin", f"{message.scheme}://{message.headers['host']}")
        message.headers |= {"connection": "upgrade", "upgrade": "websocket"}
        if request.subprotocols:
            message.headers["sec-websocket-protocol"] = ", ".join(request.subprotocols)
        self._dial(link, message, list(request.subprotocols))
        if link.status != 101:
            raise self._refused(link, f"refused the WebSocket with {link.status or 500}")
        hello = request.hello(position) if callable(request.hello) else request.hello
        if hello is not None:
            self.send(hello)
        self._catch_up()

    def _arrive(self, content: str | bytes) -> None:
        self._inbox.put(Arrival(decoded(content) if isinstance(content, str) else content))


class Events(Route):
    _parser = Parser(None)

    def _connect(self, *, resuming: bool) -> None:
        __tracebackhide__ = True
        last_id = self._parser.last_id if resuming else None
        self._parser = parser = Parser(last_id)

        def arrive(chunk: bytes) -> None:
            for arrival in parser.feed(chunk):
                self._inbox.put(arrival)

        message = self._message(self._position)
        message.headers.setdefault("accept", wire.EVENTS)
        if last_id is not None:
            message.headers["last-event-id"] = wire.header(last_id)
        self._dial(link := links.link(self._hub.app(), arrive, self._errors), message, None)
        if link.status != 200 or not link.content_type.lower().startswith(wire.EVENTS):
            kind = link.content_type or "no type"
            raise self._refused(link, f"answered {link.status} with {kind}, and not with events")
        self._catch_up()
