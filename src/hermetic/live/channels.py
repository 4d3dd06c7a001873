"""Subscriptions to a LISTEN channel."""

from hermetic.errors import HermeticError
from hermetic.live.hub import Hub
from hermetic.live.reading import Arrival, View, decoded
from hermetic.live.subscription import Subscription
from hermetic.postgres.connection import Connection, identifier
from hermetic.postgres.host import Host

_LONGEST_NAME = 63


class Channel(Subscription):
    """Postgres keeps nothing for a listener that is away, so there is nothing to resume from."""

    def __init__(self, hub: Hub, host: Host, name: str, view: View) -> None:
        __tracebackhide__ = True
        if not 0 < len(name.encode()) <= _LONGEST_NAME or "\0" in name:
            cause = f"a channel's name has 1 to {_LONGEST_NAME} bytes, which {name[:80]!r} has not"
            raise HermeticError("X_INVARIANT", cause, "give the name that pg_notify() is given")
        super().__init__(hub, name, view)
        self._host = host
        self._connection: Connection | None = None

    def _connect(self, *, resuming: bool) -> None:
        with self._host.coded_errors("X_DB_SERVER_LOST", f"{self._name} cannot be listened to"):
            self._connection = Connection(self._host.app)
            # pg8000 would keep only the last hundred.
            self._connection._client.notifications = self._heard = list[tuple[int, str, str]]()
            self._connection.rows(f"listen {identifier(self._name)}")

    def _catch_up(self) -> None:
        """A commit signals its listeners before it returns, and they pass it on before any answer."""
        __tracebackhide__ = True
        assert self._connection
        with self._host.coded_errors("X_DB_SERVER_LOST", f"the listener to {self._name} is gone"):
            self._connection.rows("select")
        for _, _, payload in self._heard:
            self._inbox.put(Arrival(decoded(payload)))
        self._heard.clear()

    def _disconnect(self, *, abruptly: bool) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
