"""The `network` fixture's object."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from hermetic import ledger
from hermetic.network import places
from hermetic.network.gate import Gate
from hermetic.network.messages import Request
from hermetic.network.mocks import Answer, Mock

if TYPE_CHECKING:
    from hermetic.network.cassettes import Deck


class Network:
    """What a test or fixture sets here lasts for as long as it does."""

    def __init__(self, gate: Gate, deck: "Callable[[], Deck]") -> None:
        self._gate, self._deck = gate, deck

    def __repr__(self) -> str:
        return f"<Network {self.state}>"

    def mock(
        self, route: "str | re.Pattern[str]", *answers: Answer, method: str | None = None
    ) -> None:
        """Answer "POST https://api.vendor.test/v1/*", a URL alone, or a regular expression.

        An answer is a Response, an exception, or a function from a Request to either. They are
        given in order, and the last repeats. Of two mocks that match, the later one wins.
        """
        __tracebackhide__ = True
        self._gate.here.mocks.append(Mock(route, answers, method))
        self._gate.update()

    def allow(self, *hosts: str) -> None:
        """Let "host" or "host:port" be reached for real."""
        __tracebackhide__ = True
        self._gate.here.allowed += [places.parse(host) for host in hosts]
        self._gate.update()

    def offline(self) -> None:
        """Close open connections and refuse new ones, mocked or local. The database stays."""
        self._set("offline")

    def drop(self) -> None:
        """As `offline`, but open connections to mocks are reset, as by a cut link."""
        self._set("dropped")

    def online(self) -> None:
        self._set("online")

    def _set(self, state: str) -> None:
        ledger.enter(ledger.phase)
        self._gate.here.state = state
        self._gate.update()

    @property
    def state(self) -> str:
        """One of "online", "offline" and "dropped"."""
        return self._gate.state

    @property
    def requests(self) -> list[Request]:
        """What this test has sent or tried to, in order, refusals and bare connections included."""
        ledger.enter(ledger.phase)
        return [request for held in self._gate.visible() for request in held.requests]

    def cassette(
        self,
        name: str | None = None,
        *,
        hosts: Sequence[str] = (),
        secrets: Sequence[str] = (),
        redact: Callable[[str], str] | None = None,
        keep: Sequence[str] = (),
        match_body: bool = True,
        recorded_time: bool = False,
    ) -> AbstractContextManager[None]:
        """Replay __cassettes__/NAME.json, or with HERMETIC_CASSETTE=record, record `hosts` into it."""
        __tracebackhide__ = True
        from hermetic.network.scrubbing import Scrubber

        scrubber = Scrubber(secrets, redact, keep, match_body=match_body)
        return self._deck().insert(name, hosts, scrubber, recorded_time=recorded_time)
