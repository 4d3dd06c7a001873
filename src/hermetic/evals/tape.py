"""One case's cassette. Recording asks the provider only for what the cassette lacks."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hermetic import redact
from hermetic.doubles.llm import requests
from hermetic.errors import HermeticError
from hermetic.evals import answers
from hermetic.network import cassettes, recordings, upstream
from hermetic.network.messages import Request, Response
from hermetic.network.recordings import Entry
from hermetic.network.scrubbing import Scrubber


class Tape:
    def __init__(self, sources: Sequence[Path], scrubber: Scrubber, record_it: str) -> None:
        """`sources` are the cassettes to answer from, and may be missing."""
        __tracebackhide__ = True
        self._scrubber, self._lock = scrubber, threading.Lock()
        self._known: list[Entry] = []
        for path in filter(Path.exists, sources):
            entries = recordings.load(path, record_it).entries
            self._known += [entry for entry in entries if entry not in self._known]
        self._left: dict[str | None, list[cassettes.Replay]] = {}
        for entry in self._known:
            self._left.setdefault(entry.body_digest, []).append(cassettes.Replay(entry, scrubber))
        self._exchanges: list[tuple[Request, Response | None]] = []
        self.grew = False
        self.troubles: dict[object, str] = {}
        """What went wrong with each request that no retry has had an answer to."""

    def replay(self, request: Request) -> Response | None:
        with self._lock:
            alike = self._left.get(self._scrubber.digest(request), [])
            for route in alike:
                if route.matches_url(request.method, request.url):
                    alike.remove(route)
                    (response,) = route.answers
                    assert isinstance(response, Response)
                    self._exchanges.append((request, response))
                    return response
        return None

    def record(self, request: Request, api: str | None) -> Response:
        """A provider's bad minute is passed on but not kept: it says nothing about the prompt."""
        for name, content in request.headers.items():
            if redact.names_credential(name):
                redact.remember(content.rpartition(" ")[2])
        key = (request.url, request.body)
        try:
            response = upstream.forward(request)
        except OSError as error:
            self.troubles[key] = f"{request!r} had no answer: {error}"
            return Response(502)
        if response.status >= (300 if api else 500) or response.status in (401, 403, 408, 429):
            said = response.body.decode(errors="replace")
            self.troubles[key] = f"{request!r} had a {response.status}: {redact.known(said)[:300]}"
            return response
        try:
            if api:
                answers.read(api, response.body)
        except requests.MALFORMED as error:
            self.troubles[key] = f"the answer to {request!r} cannot be read: {error}"
            return Response(502)
        self.troubles.pop(key, None)
        self.grew = True
        self._exchanges.append((request, response))
        return response

    def content(self, at: str) -> bytes:
        __tracebackhide__ = True
        return cassettes.scrubbed(at, self._exchanges, self._scrubber)


def keep(draft: Path, path: Path) -> None:
    """A cassette whose answers are the same keeps its date, and so stays out of the diff."""
    __tracebackhide__ = True
    recording = recordings.load(draft, "")
    with suppress(HermeticError):
        if recordings.load(path, "").entries == recording.entries:
            return
    recordings.save(path, recording.encoded())
