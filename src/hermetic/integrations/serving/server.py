"""Load the app, serve it with uvicorn, and obey the test's process."""

import asyncio
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pkgutil import resolve_name
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import uvicorn

from hermetic import layout, system
from hermetic.api import frameworks
from hermetic.api.app import is_asgi
from hermetic.config import Config
from hermetic.database import statements
from hermetic.determinism import imports, surroundings
from hermetic.errors import HermeticError
from hermetic.integrations import pools, routes
from hermetic.integrations.django import connections
from hermetic.integrations.queues import guest
from hermetic.integrations.serving.state import State
from hermetic.integrations.serving.traffic import GRACE, Traffic
from hermetic.integrations.serving.wsgi import Wsgi

if TYPE_CHECKING:
    from hermetic.integrations.serving.django import Django

_A_DAY = 86_400


def _set_up_django() -> "Django | None":
    if not (os.environ.get(layout.DJANGO_SETTINGS) and find_spec("django")):
        return None
    from hermetic.integrations.serving.django import Django

    return Django()


class Orders:
    """What the test's process may ask for. Each runs on the app's event loop."""

    def __init__(self, config: Config, state: State) -> None:
        assert config.app
        self._state, self._marked = state, surroundings.Declared()
        guest.here().serves_the_app = guest.here().between_tests = True
        self._listens = False
        statements.on_listen.append(self._note_listening)
        self._django = _set_up_django()
        app = resolve_name(config.app.removesuffix("()"))
        app = app() if config.app.endswith("()") else app
        self._django = self._django or _set_up_django()  # Its module may name the settings.
        asgi = is_asgi(app, config.app)
        routes.lend_to(frameworks)
        frameworks.detect(app)  # From now on it tells of the errors that it makes a 500 of.
        app = self._django.serve(app, asgi) if self._django else app
        self.traffic = Traffic(app if asgi else Wsgi(app), self._before_a_request)

    def _note_listening(self) -> None:
        self._listens |= frameworks.caught.get() is None  # A request's LISTEN ends with it.

    def _before_a_request(self) -> None:
        self._open(True)
        self._state.before_a_request()
        guest.here().wake()

    async def enter(self) -> None:
        self._open(True)
        guest.here().rest()

    def _open(self, wanted: bool) -> None:
        self.traffic.open, guest.here().between_tests = wanted, not wanted

    async def mark(self, zone: str | None, locale: str | None) -> None:
        self._marked.use(zone, locale)

    async def quiet(self) -> bool:
        return await self.traffic.quiet()

    async def leave(self, close: bool, had_a_seed: bool) -> bool:
        self._open(False)
        if not (await self.traffic.quiet() and await _workflows_end()):
            return False
        guest.here().forget()
        self._state.reset(had_a_seed, close)
        if self._django:
            await asyncio.to_thread(self._django.reset)
        for layer in _layers().values():
            await layer.flush()
        self._open(not close)
        return True

    async def errors(self) -> list[HermeticError]:
        taken, self.traffic.errors = self.traffic.errors, {}
        return list(taken.values())

    async def expire(self) -> bool:
        """False if the app listens on a connection of its own, which only a restart can mend."""
        pools.expire()
        connections.expire()
        return not self._listens

    async def settings(self, pickled: dict[str, bytes]) -> None:
        changed = {}
        for name, content in pickled.items():
            with suppress(ImportError, AttributeError):  # It is of a class that a test defines.
                changed[name] = pickle.loads(content)
        if self._django:
            await asyncio.to_thread(self._django.override, changed)

    async def channel(self, alias: str, method: str, to: str, message: bytes) -> None:
        if layer := _layers().get(alias):
            with suppress(sys.modules["channels.exceptions"].ChannelFull):
                await getattr(layer, method)(to, pickle.loads(message))


async def _workflows_end() -> bool:
    """In a test that does not name `jobs`, DBOS runs them on threads of this process."""
    dbos = sys.modules.get("hermetic.integrations.queues.dbos.child")
    guest.here().rest()
    until = time.monotonic() + GRACE
    while (working := dbos and dbos.is_working()) and time.monotonic() < until:
        await asyncio.sleep(0.005)
    return not working


def _layers() -> dict[str, Any]:
    """Those of Channels that live in this process's memory."""
    module: Any = sys.modules.get("channels.layers")
    made = module.channel_layers.backends.items() if module else ()
    return {alias: each for alias, each in made if isinstance(each, module.InMemoryChannelLayer)}


def run(
    config: Config,
    restarts: int,
    listener: int,
    given: "SimpleQueue[Any]",
    answer: Callable[[object], None],
) -> None:
    state = State(config.seed, restarts)
    orders = Orders(config, state)

    def obey(loop: asyncio.AbstractEventLoop) -> None:
        answer("ready")
        while True:
            name, *args = given.get()
            answer(asyncio.run_coroutine_threadsafe(getattr(orders, name)(*args), loop).result())

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                state.started()
                loop = asyncio.get_running_loop()
                threading.Thread(target=obey, args=(loop,), daemon=True).start()

    server = Server(
        uvicorn.Config(
            orders.traffic,
            interface="asgi3",
            http="h11",
            ws="websockets-sansio",
            log_config=None,
            access_log=False,
            date_header=False,
            timeout_keep_alive=_A_DAY,
            timeout_graceful_shutdown=1,
        )
    )
    # uvicorn raises the signal again once it has drained, which would skip the exit handlers.
    signal.signal(signal.SIGTERM, lambda *_: None)
    with imports.wrapped(state.importing):
        asyncio.new_event_loop().run_until_complete(server.serve([socket.socket(fileno=listener)]))
    if not server.started:
        system.exit_at_once(1)
