"""The mock that stands wherever an app looks for its model."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlsplit

from hermetic.doubles.llm import requests
from hermetic.network import places
from hermetic.network.gate import Gate
from hermetic.network.messages import Request, Response
from hermetic.network.mocks import Mock
from hermetic.network.policy import is_loopback, listed

PROVIDERS = ("api.openai.com", "api.anthropic.com")

_KEYS = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY")
_NO_KEY = "hermetic-needs-no-key"


class Endpoint(Mock):
    """Takes each request to a model at any host, and with `whole_hosts` all that goes to its own."""

    def __init__(
        self, gate: Gate, respond: Callable[[Request], Response], *, whole_hosts: bool = False
    ) -> None:
        super().__init__(requests.ADDRESS, [respond], "POST")
        self._gate, self._respond, self._whole_hosts = gate, respond, whole_hosts

    def __repr__(self) -> str:
        return "the model, which answers chat completions, responses and messages"

    def add(self, *hosts: str) -> None:
        __tracebackhide__ = True
        self.places += map(places.parse, hosts)
        self.ports |= {port for _, port in self.places if port}

    def names(self, request: Request) -> bool:
        return listed(self.places, *place_of(request))

    def matches(self, request: Request) -> bool:
        named = self.names(request)
        if not (named and self._whole_hosts):
            if not requests.recognise(request):
                return False
            host, port = place_of(request)
            # A server that the run started is the app, which may offer such an API itself.
            if not named and is_loopback(host) and port in self._gate.own_ports():
                return False
        self.answers = [_Late(partial(self._respond, request))]  # The gate's lock is held.
        return True


class _Late(Response):
    """Made as it is sent. The gate hands a Response over with no socket, and so at any port."""

    def __init__(self, make: Callable[[], Response]) -> None:
        self._make, self.stream = make, None

    def on_the_wire(self, method: str) -> tuple[int, bytes, list[tuple[bytes, bytes]], bytes]:
        return self._make().on_the_wire(method)


def place_of(request: Request) -> tuple[str, int]:
    parts = urlsplit(request.url)
    return places.host_name(parts.hostname or ""), parts.port or places.DEFAULT_PORTS[parts.scheme]


@contextmanager
def stand_in_keys() -> Iterator[None]:
    """An SDK will not start without a key."""
    lacking = [name for name in _KEYS if name not in os.environ]
    os.environ.update(dict.fromkeys(lacking, _NO_KEY))
    try:
        yield
    finally:
        for name in lacking:
            if os.environ.get(name) == _NO_KEY:
                del os.environ[name]
