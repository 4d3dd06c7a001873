"""Keep the clock, the seeds and the leak guard in step with a sandbox's scopes."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from typing import NamedTuple, Protocol

from hermetic.config import Config
from hermetic.determinism import imports, randomness, surroundings, wallclock
from hermetic.determinism.clock import Clock, Move, Timeline
from hermetic.determinism.leaks import LeakGuard
from hermetic.determinism.shared import CHILDREN, DIAL, SEED, Shared
from hermetic.errors import HermeticError
from hermetic.scope import Scope

_APART = 1 << 40  # Between the streams of two databases.


class Server(Protocol):
    """A database's clock and random stream."""

    def set(self, dial: int, draws: int | None = None) -> int | None:
        """With `draws`, also move the stream there, and return where it was."""

    def expect(self, draws: int) -> None:
        """Say where the stream will probably be moved next."""


class Markers(NamedTuple):
    """What a test's markers ask for, each with the rank of the node that carries it."""

    moves: Sequence[Move] = ()
    zones: Sequence[tuple[int, str]] = ()
    locales: Sequence[tuple[int, str]] = ()


class _Streams(NamedTuple):
    python: "randomness.Saved"
    seed: int
    children: int
    sql: list[int | None]


class Controls:
    def __init__(self, config: Config, run: Scope) -> None:
        self._config = config
        self.servers: list[Server] = []
        self.timeline = Timeline(config.clock, config.now, run, self._show)
        self.clock = Clock(self.timeline)
        self._markers = Markers()
        self._declared = surroundings.Declared()
        self._interrupted: dict[Scope, _Streams] = {}
        self._resources = ExitStack()

    def open(self, folder: str) -> None:
        keep = self._resources.enter_context
        self.shared = Shared.create(folder, self.timeline.dial, 0)
        advance = lambda micros: self.timeline.move(by=micros)  # noqa: E731
        self._follower = keep(closing(wallclock.Follower(self.shared, advance)))
        self._resources.callback(randomness.restore, randomness.save())
        self._resources.callback(randomness.install, randomness.install(self.shared))
        self._resources.callback(self._declared.use, None, None)
        self.leaks = keep(closing(LeakGuard(self._config.root, self._config.tolerate_leaks)))
        self._thread = threading.get_ident()
        keep(imports.wrapped(self._importing))
        self.reseed("the run")

    @contextmanager
    def _importing(self, module: str, outermost: bool) -> Iterator[None]:
        """A test draws the same values whether or not it is the first to import something."""
        with self.leaks.importing() if outermost else nullcontext():
            if threading.get_ident() != self._thread:
                yield
                return
            saved = randomness.save()
            randomness.seed(randomness.derive(self._config.seed, "import", module))
            yield
            randomness.restore(saved)

    def close(self) -> None:
        self._resources.close()

    @property
    def marked(self) -> tuple[str | None, str | None]:
        """The time zone and the locale that markers have put in force."""
        return self._declared.current

    def declare(self, markers: Markers) -> None:
        """For the test that is about to be entered, and the fixtures that it sets up."""
        self._markers, self.timeline.declared = markers, markers.moves
        self.timeline.stood_at.clear()

    def enter(self, scope: Scope, *, interrupting: bool) -> None:
        self._turn_to(scope)
        if scope.key is None:
            self._show(self.timeline.dial)
        elif interrupting:
            cells = self.shared.cells
            python, seed, children = randomness.save(), cells[SEED], cells[CHILDREN]
            self._interrupted[scope] = _Streams(python, seed, children, self.reseed(scope.key))
        else:
            self.reseed(scope.key)
        self.leaks.enter(scope)

    def reseed(self, key: str, base: int | None = None) -> list[int | None]:
        """Start every stream afresh, and return where those of the databases were."""
        seed = randomness.derive(self._config.seed if base is None else base, key)
        randomness.seed(seed)
        self.shared.cells[SEED], self.shared.cells[CHILDREN] = seed, 0
        dial = self.timeline.dial
        return [server.set(dial, seed + n * _APART) for n, server in enumerate(self.servers)]

    def expect(self, key: str) -> None:
        """Between scopes, say which comes next."""
        for n, server in enumerate(self.servers):
            server.expect(randomness.derive(self._config.seed, key) + n * _APART)

    def forget(self, scope: Scope, heir: Scope | None = None) -> list[HermeticError]:
        """Undo a scope's moves and leaks. `resume` follows."""
        self.timeline.forget(scope)
        return self.leaks.leave(scope, heir)

    def resume(self, scope: Scope, after: Scope, *, in_sql: bool) -> None:
        """Go on with a scope from where it was when `after` interrupted it."""
        self._turn_to(scope)
        if streams := self._interrupted.pop(after, None):
            randomness.restore(streams.python)
            self.shared.cells[SEED], self.shared.cells[CHILDREN] = streams.seed, streams.children
            for server, draws in zip(self.servers, streams.sql, strict=False):
                server.set(self.timeline.dial, draws)
        elif in_sql:
            self._show(self.timeline.dial)

    def _turn_to(self, scope: Scope) -> None:
        self.timeline.turn_to(scope)
        self.shared.cells[DIAL] = self.timeline.dial
        self._follower.engage()
        _, zones, locales = self._markers
        self._declared.use(_closest(zones, scope), _closest(locales, scope))

    def _show(self, dial: int) -> None:
        self.shared.cells[DIAL] = dial
        for server in self.servers:
            server.set(dial)


def _closest(marked: Sequence[tuple[int, str]], scope: Scope) -> str | None:
    return next((name for rank, name in marked if rank >= scope.rank), None) if marked else None
