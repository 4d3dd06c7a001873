"""The `subscribe` fixture's object."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hermetic.config import PRIMARY
from hermetic.errors import HermeticError
from hermetic.live.hub import Hub
from hermetic.live.reading import Read, View
from hermetic.live.subscription import Subscription
from hermetic.postgres.host import Host

Key = str | Sequence[str]
Resume = Callable[[Any], Mapping[str, Any]]


class Subscribe:
    """Each subscription lasts until the test ends, or the `db.checkpoint()` that it began in."""

    def __init__(self, hub: Hub, headers: Mapping[str, str] | None = None) -> None:
        self._hub, self._headers = hub, dict(headers or {})

    @property
    def timeout(self) -> float:
        """The real seconds that a handshake or settling may take."""
        return self._hub.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._hub.timeout = seconds

    @property
    def ahead(self) -> float:
        """The seconds of the app's timers that settling lets pass. With 0, none end early."""
        return self._hub.ahead

    @ahead.setter
    def ahead(self, seconds: float) -> None:
        self._hub.ahead = seconds

    def as_(self, actor: Any) -> "Subscribe":
        """The same, signed in to routes as this row or instance, or as nobody."""
        __tracebackhide__ = True
        return Subscribe(self._hub, None if actor is None else self._hub.app().credentials(actor))

    def websocket(
        self,
        url: str,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        subprotocols: Sequence[str] = (),
        hello: Any = None,
        resume: Resume | None = None,
        read: Read | None = None,
        key: Key = "id",
    ) -> Subscription:
        """`hello` is sent first on each connection, and may be a function of the last position.

        `resume` gives, from that position, the query parameters to reconnect with after a drop.
        """
        __tracebackhide__ = True
        from hermetic.live.routes import Request, WebSocket

        sent = {**self._headers, **(headers or {})}
        request = Request(url, params or {}, sent, resume, hello, subprotocols)
        return self._begin(WebSocket(self._hub, request, View(read, key)))

    def events(
        self,
        url: str,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        resume: Resume | None = None,
        read: Read | None = None,
        key: Key = "id",
    ) -> Subscription:
        """Server-sent events. After a drop it sends Last-Event-ID, as a browser does."""
        __tracebackhide__ = True
        from hermetic.live.routes import Events, Request

        request = Request(url, params or {}, {**self._headers, **(headers or {})}, resume)
        return self._begin(Events(self._hub, request, View(read, key)))

    def channel(
        self, name: str, *, database: str = PRIMARY, read: Read | None = None, key: Key = "id"
    ) -> Subscription:
        """What NOTIFY sends. The name is taken as pg_notify() takes it, with its case."""
        __tracebackhide__ = True
        from hermetic.live.channels import Channel

        return self._begin(Channel(self._hub, self._host(database), name, View(read, key)))

    def table(self, name: str, *more: str, database: str = PRIMARY) -> Subscription:
        """Every row and each committed change, whatever row security would hide."""
        __tracebackhide__ = True
        from hermetic.live.tables import Tables

        return self._begin(Tables(self._hub, self._host(database), (name, *more)))

    def _host(self, name: str) -> Host:
        __tracebackhide__ = True
        if self._headers:
            cause = "a channel or a table is read from Postgres, where no actor is signed in"
            raise HermeticError("X_INVARIANT", cause, "leave out as_(), or follow the app's route")
        if name not in self._hub.sandbox.hosts:
            table = "database" if name == PRIMARY else f"databases.{name}"
            cause = f'this subscription needs the database "{name}", which is not configured'
            fix = f"add [tool.hermetic.{table}] to pyproject.toml"
            raise HermeticError("X_TEST_FIXTURE_UNAVAILABLE", cause, fix)
        return self._hub.sandbox.hosts[name]

    def _begin(self, subscription: Subscription) -> Subscription:
        __tracebackhide__ = True
        self._hub.subscriptions.append(subscription)
        subscription._open(resuming=False)
        return subscription
