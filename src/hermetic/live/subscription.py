"""What a test holds of one subscriber."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

from hermetic.database.rows import Record
from hermetic.errors import HermeticError
from hermetic.live.hub import Hub
from hermetic.live.reading import Arrival, Patch, View, position_of

_SOON = 0.005


class Subscription(ABC):
    """Whatever reads from it settles first, but for `receive`."""

    def __init__(self, hub: Hub, name: str, view: View) -> None:
        self._hub, self._name, self._view = hub, name, view
        self._scope = hub.sandbox.current
        self._inbox: SimpleQueue[Arrival] = SimpleQueue()
        self._messages: list[Any] = []
        self._errors: list[BaseException] = []
        self._position: Any = None
        self._received = 0
        self._state = "closed"
        self._close_code: int | None = None

    def __repr__(self) -> str:
        return f"<Subscription to {self._name}, {self._state}>"

    def settled(self) -> Self:
        """Return once all that has been committed or sent so far has been delivered."""
        __tracebackhide__ = True
        if self._state == "open":
            self._catch_up()
        self._digest()
        self._raise()
        return self

    def rows(self) -> list[Record]:
        """The latest snapshot, with the patches since applied."""
        __tracebackhide__ = True
        return list(self._read().rows.values())

    def patches(self) -> list[Patch]:
        """Each change that was delivered, in order, over all connections."""
        __tracebackhide__ = True
        return list(self._read().patches)

    def snapshots(self) -> list[list[Record]]:
        """Each whole list of rows that was delivered. A resumed connection needs none."""
        __tracebackhide__ = True
        return list(self._read().snapshots)

    def lsn(self) -> Any:
        """The position that it would resume from, or None if it was told none."""
        __tracebackhide__ = True
        return self.settled()._position

    @property
    def messages(self) -> list[Any]:
        """All that was delivered, over all connections. JSON is decoded."""
        __tracebackhide__ = True
        return list(self.settled()._messages)

    @property
    def state(self) -> str:
        """One of "open", "dropped", "offline" and "closed"."""
        __tracebackhide__ = True
        return self.settled()._state

    @property
    def close_code(self) -> int | None:
        """The code with which the app closed a WebSocket."""
        __tracebackhide__ = True
        return self.settled()._close_code

    def receive(self) -> Any:
        """The next message that this has not yet returned."""
        __tracebackhide__ = True
        if self._received == len(self._messages):
            try:
                self._take(self._inbox.get(timeout=_SOON))
            except Empty:
                self._wait_for_one()
        if self._received == len(self._messages):
            cause = f"{self._name} is {self._state}, and has sent no further message"
            fix = "do what makes the app send it, or assert on .messages"
            raise HermeticError("X_LIVE_NO_MESSAGE", cause, fix)
        self._received += 1
        return self._messages[self._received - 1]

    def send(self, message: Any) -> None:
        """Text and bytes go as they are, and anything else as JSON."""
        __tracebackhide__ = True
        cause = f"{self._name} carries messages one way only"
        raise HermeticError("X_LIVE_CLOSED", cause, "send with api, or use subscribe.websocket()")

    def close(self) -> None:
        """Take what is on its way, and close cleanly."""
        __tracebackhide__ = True
        self._turn("offline", ending=True)
        self._raise()

    def reopen(self) -> Self:
        """Close if need be, and subscribe anew, for a fresh snapshot."""
        __tracebackhide__ = True
        self.close()
        self._open(resuming=False)
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        __tracebackhide__ = True
        self.close()

    def __await__(self) -> Generator[None, None, Self]:
        yield from ()
        return self

    @abstractmethod
    def _connect(self, *, resuming: bool) -> None: ...

    @abstractmethod
    def _catch_up(self) -> None: ...

    @abstractmethod
    def _disconnect(self, *, abruptly: bool) -> None:
        """Does nothing the second time."""

    def _wait_for_one(self) -> None:
        __tracebackhide__ = True
        self.settled()

    def _open(self, *, resuming: bool) -> None:
        __tracebackhide__ = True
        if self._hub.sandbox.gate.state != "online":
            cause = f"{self._name} cannot be reached while the test is offline"
            raise HermeticError("X_TEST_NETWORK_OFFLINE", cause, "network.online()")
        if not resuming:
            self._view.rows, self._position = {}, None
        self._state, self._close_code, self._view.opening = "open", None, not resuming
        try:
            self._connect(resuming=resuming)
            self._raise()
        except BaseException:
            self._state = "closed"
            self._disconnect(abruptly=False)
            raise
        finally:
            self._view.opening = False

    def _turn(self, network: str, *, ending: bool = False) -> None:
        """What goes wrong is raised by the next read, and not by the call that cut the link."""
        try:
            if network == "online":
                if self._state in ("dropped", "offline"):
                    self._open(resuming=self._state == "dropped")
                return
            if self._state == "open":
                self._catch_up()
        except Exception as error:
            self._errors.append(error)
        self._digest()
        if network != "online":
            is_over = ending or self._state == "closed"
            self._state = "closed" if is_over else network
            self._disconnect(abruptly=self._state == "dropped")

    def _end(self) -> None:
        __tracebackhide__ = True
        self._state = "closed"
        self._disconnect(abruptly=False)
        self._raise()

    def _take(self, arrival: Arrival) -> None:
        self._messages.append(arrival.content)
        self._view.take(arrival)
        if (position := position_of(arrival)) is not None:
            self._position = position

    def _digest(self) -> int:
        """Returns a number that grows with each patch."""
        with suppress(Empty):
            while True:
                self._take(self._inbox.get_nowait())
        return len(self._view.patches)

    def _read(self) -> View:
        __tracebackhide__ = True
        if problem := self.settled()._view.problem:
            raise problem
        return self._view

    def _raise(self) -> None:
        __tracebackhide__ = True
        if self._errors:
            error = self._errors[0]
            self._errors.clear()
            raise error
