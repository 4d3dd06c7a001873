"""Replay a cassette as ordinary ordered mocks, or record one through a mock that passes requests on."""

import base64
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from hermetic import instants, redact
from hermetic.determinism.clock import Timeline
from hermetic.errors import HermeticError
from hermetic.network import mocks, places, recordings
from hermetic.network.gate import Gate
from hermetic.network.messages import Request, Response
from hermetic.network.mocks import Mock
from hermetic.network.recordings import Entry, Recording
from hermetic.network.scrubbing import Scrubber

_KEPT_HEADER = re.compile(r"content-type|retry-after|.*rate-?limit.*")


class Deck:
    """The cassettes of the running test."""

    def __init__(self, gate: Gate, timeline: Timeline) -> None:
        self._gate, self._timeline = gate, timeline
        self.test, self.test_file = "", Path()
        self.used: list[Path] = []
        self.failures = 0
        """The number of reports so far that were not passes."""
        self.unsaved: dict[Path, tuple[bytes, int]] = {}
        """Recordings that wait for their test to end, each with `failures` as it began."""

    @contextmanager
    def insert(
        self, name: str | None, hosts: Sequence[str], scrubber: Scrubber, *, recorded_time: bool
    ) -> Iterator[None]:
        __tracebackhide__ = True
        name = name or ".".join((self.test_file.stem, *self.test.split("::")[1:])).replace("/", " ")
        self.used.append(path := recordings.path_for(self.test_file, str(name)))
        mode = os.environ.get("HERMETIC_CASSETTE", "").strip().lower() or "replay"
        if mode not in ("record", "replay"):
            cause = f"HERMETIC_CASSETTE cannot be {mode!r}"
            raise HermeticError("X_CONFIG_INVALID", cause, "set it to record, or unset it")
        if mode == "record":
            with self._recording(path, [hosts] if isinstance(hosts, str) else hosts, scrubber):
                yield
            return
        in_a_fixture = self._gate.scope.width not in ("test", "block")
        users = self.test.partition("::")[0] if in_a_fixture else self.test
        record_it = f"HERMETIC_CASSETTE=record pytest {shlex.quote(users)}"
        recording = recordings.load(path, record_it)
        if recorded_time:
            self._timeline.move(to=instants.instant(recording.recorded_at))
        routes: dict[tuple[object, ...], Replay] = {}
        for entry in recording.entries:
            key = (
                entry.method,
                mocks.normalised(entry.url),
                scrubber.match_body and entry.body_digest,
            )
            if key in routes:
                routes[key].answers.append(entry.response())
            else:
                routes[key] = Replay(entry, scrubber)
        with self._mocking(list(routes.values())):
            yield
            unplayed = [mock for mock in routes.values() if mock.uses < len(mock.answers)]
        if unplayed and not in_a_fixture:  # Not every test that uses a fixture's need have run.
            listing = "\n".join(map(repr, unplayed[:10]))
            cause = f"the cassette holds requests that were not made:\n{listing}"
            raise HermeticError("X_CASSETTE_UNUSED", cause, record_it, at=str(path))

    @contextmanager
    def _mocking(self, added: Sequence[Mock]) -> Iterator[None]:
        """The test's own mocks stay in front of them."""
        held = self._gate.here
        held.mocks[:0] = added
        self._gate.update()
        try:
            yield
        finally:
            gone = set(added)
            held.mocks[:] = [mock for mock in held.mocks if mock not in gone]
            self._gate.update()

    @contextmanager
    def _recording(self, path: Path, hosts: Sequence[str], scrubber: Scrubber) -> Iterator[None]:
        __tracebackhide__ = True
        from hermetic.network import upstream

        recordings.refuse_in_ci("cassettes are not recorded")
        if not hosts:
            fix = 'network.cassette(..., hosts=["api.vendor.test"])'
            raise HermeticError(
                "X_CASSETTE_RECORD_REFUSED", "this cassette names no hosts to record", fix
            )
        exchanges: list[tuple[Request, Response | None]] = []

        def pass_on(request: Request) -> Response:
            try:
                response = upstream.forward(request)
            except OSError:
                exchanges.append((request, None))
                raise
            exchanges.append((request, response))
            return response

        routes = [Mock(f"*://{places.show(*places.parse(host))}/*", [pass_on]) for host in hosts]
        held, opened = self._gate.here, [place for route in routes for place in route.places]
        held.allowed += opened
        held.recording, failures = True, self.failures
        try:
            with self._timeline.really(), self._mocking(routes):
                started = instants.as_datetime(self._timeline.now()).isoformat(timespec="seconds")
                yield
        finally:
            for place in opened:
                held.allowed.remove(place)
            held.recording = False
            self._gate.update()
        self.unsaved[path] = scrubbed(started, exchanges, scrubber), failures


def scrubbed(
    at: str, exchanges: Sequence[tuple[Request, Response | None]], scrubber: Scrubber
) -> bytes:
    __tracebackhide__ = True
    entries = []
    for request, response in exchanges:
        if response is None or any(
            name.lower() == "content-encoding" for name, _ in response.headers
        ):
            cause = f"the answer to {request!r} could not be read, so nothing was saved"
            raise HermeticError(
                "X_CASSETTE_RECORD_REFUSED", cause, "check the host, and record again"
            )
        scrubber.learn(request, response.headers)
        entries.append(_entry(request, response, scrubber))
    for number, entry in enumerate(entries, 1):
        scrubber.search(entry.body, f"the body of answer {number}")
    content = Recording(at, entries).encoded()
    scrubber.search(content, "the cassette")
    return content


def _entry(request: Request, response: Response, scrubber: Scrubber) -> Entry:
    headers = {
        name.lower(): to for name, to in response.headers if _KEPT_HEADER.fullmatch(name.lower())
    }
    if location := dict((name.lower(), to) for name, to in response.headers).get("location"):
        headers["location"] = scrubber.url(location)
    start = (
        request.method,
        scrubber.url(request.url),
        scrubber.digest(request),
        response.status,
        headers,
    )
    try:
        text = response.body.decode()
    except UnicodeDecodeError:
        return Entry(*start, base64=base64.b64encode(response.body).decode())
    return Entry(*start, text=scrubber.text(text, headers.get("content-type", "")))


class Replay(Mock):
    """The recorded answers to one request. What was masked in its URL matches any one segment."""

    def __init__(self, entry: Entry, scrubber: Scrubber) -> None:
        parts = urlsplit(entry.url)
        super().__init__(f"{entry.method} {parts.scheme}://{parts.netloc}/*", [entry.response()])
        self.route, self._digest, self._scrubber = entry.url, entry.body_digest, scrubber
        self._url = mocks.normalised(entry.url)

    def matches_url(self, method: str, url: str) -> bool:
        if method != self.method:
            return False
        wanted = self._scrubber.seen(url)
        if wanted == self._url or redact.MASK not in self._url:
            return wanted == self._url
        return bool(
            re.fullmatch("[^/?&]*".join(map(re.escape, self._url.split(redact.MASK))), wanted)
        )

    def matches(self, request: Request) -> bool:
        if not super().matches(request):
            return False
        return not self._scrubber.match_body or self._digest == self._scrubber.digest(request)

    def why_not(self, request: Request) -> str:
        if self.matches_url(request.method, request.url):
            return f"{self!r}, which was recorded with another body"
        return f"a recording\n- {self!r}\n+ {request.method} {redact.url(request.url)}"
