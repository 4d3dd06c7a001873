"""The project's app on a real server, in a process that keeps step with the sandbox."""

import os
import socket
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hermetic import extras, layout, ledger, redact
from hermetic.browser.process import Gone, Process
from hermetic.errors import HermeticError, tail
from hermetic.network.policy import LOOPBACK
from hermetic.sandbox import Sandbox
from hermetic.scope import Scope

BUILD_ID = "HERMETIC_BUILD_ID"
START = 45.0
ANSWER = 12.0
"""Seconds, and more than the server gives its requests to end."""
_A_START = "the app's start"
_LONGEST_LOG = 1 << 20

running: "dict[Sandbox, Served]" = {}
on_start: "list[Callable[[Served], None]]" = []
"""For integrations: called once each new process is ready."""


def of(sandbox: Sandbox) -> "Served":
    """Nothing is started before `begin`, `start` or `url`."""
    __tracebackhide__ = True
    if sandbox not in running:
        running[sandbox] = Served(sandbox)
    return running[sandbox]


class Served:
    def __init__(self, sandbox: Sandbox) -> None:
        __tracebackhide__ = True
        extras.require("browser", "serving the app", "uvicorn", "websockets")
        if not sandbox.config.app:
            fix = 'write app = "shop.main:app" under [tool.hermetic], naming the ASGI or WSGI app'
            raise HermeticError("X_TEST_FIXTURE_UNAVAILABLE", "no app is configured", fix)
        self.sandbox = sandbox
        # Bound and not listening: the port stays ours, and refuses while the app is stopped.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._reserved.bind((LOOPBACK, 0))
        self._url = "http://{}:{}".format(*self._reserved.getsockname())
        self._env = {**os.environ, "APP_URL": self._url, BUILD_ID: "1"}
        self._changed: dict[str, str | None] = {}
        self._changed_in: Scope | None = None
        self._log = Path(sandbox.gate.policy.folder, "server.log")
        self._log.touch()
        self._log_from = self._life_from = 0
        self._process: Process | None = None
        self._ready = self._stopped = self._has_run = self._is_deaf = False
        self._failure: HermeticError | None = None
        self._ended = 0
        """Processes in this test. Each one draws other values, or it would repeat a key."""
        self._marked: tuple[str | None, str | None] = (None, None)
        self._owner = os.getpid()
        sandbox.on_enter.append(self._enter)
        sandbox.on_leave.insert(0, self._leave)
        sandbox.on_new_schema.append(self._expire)
        sandbox.on_close(self._close)

    @property
    def url(self) -> str:
        """Without a final slash, and the same after a restart. It starts an app that is not
        running, unless `stop` ended it."""
        __tracebackhide__ = True
        if not self._stopped:
            self.start()
        return self._url

    @property
    def build_id(self) -> str:
        return self._changed.get(BUILD_ID) or self._env[BUILD_ID]

    def begin(self) -> None:
        """Start without waiting. Call `start` within the same scope, which gets the app's rows."""
        if self._process or self._failure:
            return
        config, self._stopped = self.sandbox.config, False
        env = {name: to for name, to in (self._env | self._changed).items() if to is not None}
        self._life_from = self._log.stat().st_size
        with socket.create_server(self._reserved.getsockname(), reuse_port=True) as listener:
            self._process = Process(listener, config.root, env, self._log)
        paths = list(dict.fromkeys([*sys.path, *layout.import_paths(config.root)]))
        self._process.tell(config, paths, self._ended)
        self._marked = None, None

    def start(self) -> None:
        """Returns once the app answers. One that failed to start is not tried again as it was."""
        __tracebackhide__ = True
        if self._is_deaf:
            self._halt()
        if not self._ready:
            with self._scope_of_a_start():
                self._start()
        self.follow_markers()

    @contextmanager
    def _scope_of_a_start(self) -> Iterator[None]:
        """What the first start writes is kept, and so no test sees the rows of a second."""
        __tracebackhide__ = True
        sandbox, log_from = self.sandbox, self._log_from
        if self._has_run:
            with sandbox.scope(_A_START, _A_START):
                self._log_from = log_from
                yield
        elif self._process or sandbox.current.width in ("session", "run"):
            yield
        else:
            sandbox.enter(scope := Scope(_A_START, "session", key=_A_START))
            try:
                yield
            finally:
                sandbox.pause(scope)

    def follow_markers(self) -> None:
        """Give the app the test's time zone and locale."""
        if self._ready and self._marked != (marked := self.sandbox.controls.marked):
            self._marked = marked
            self.ask("mark", *marked)

    def _start(self) -> None:
        __tracebackhide__ = True
        self.begin()
        if not self._process:
            assert self._failure
            raise self._failure.with_traceback(None)
        process, self._process = self._process, None
        try:
            process.hear(START)
        except Gone as how:
            failure = self._failed(f"did not start: its server {how}", self._life_from)
            if not self._changed_in:  # Else it may be the test's doing, which is undone.
                self._failure = failure
            raise failure from None
        self._process, self._ready, self._has_run = process, True, True
        for listener in on_start:
            listener(self)

    def stop(self) -> None:
        """Until `restart`, or the end of the current scope."""
        self._halt()
        self._stopped, self._changed_in = True, self._changed_in or self.sandbox.current

    def restart(self, env: Mapping[str, str | None] | None = None) -> None:
        """`env` adds to the app's variables until the current scope ends. None removes one."""
        __tracebackhide__ = True
        self.stop()
        self._changed |= env or {}
        self._start()
        self.follow_markers()

    def quiet(self) -> None:
        """Return once no request is in flight. Event streams and sockets are ended at once, and
        other requests after two seconds. If one will not end, the server does."""
        if self.ask("quiet") is False:
            self.report()
            self._kill()

    def errors(self) -> list[HermeticError]:
        """What the app has raised since the last call. Any that no one takes fail the test."""
        return self.ask("errors") or []

    def report(self) -> None:
        """Fail the running test with `errors`, or if the app has died."""
        for error in self.errors():
            ledger.record(error)

    def log(self) -> str:
        """The server's output since the test began, up to its last megabyte."""
        return redact.text(self._read(self._log_from))

    def ask(self, order: str, *args: object) -> Any:
        """Call that method in the server. None if it is not running; if it has died, the test
        fails."""
        if not (self._ready and self._process and os.getpid() == self._owner):
            return None
        try:
            return self._process.ask(ANSWER, order, *args)
        except BaseException as how:
            self._kill()
            if not isinstance(how, Gone):
                raise
            ledger.record(self._failed(f"died: its server {how}", self._log_from))
            return None

    def _expire(self) -> None:
        self._is_deaf = self.ask("expire") is False

    def _enter(self, scope: Scope) -> None:
        if scope.width == "test" or (scope.width == "block" and scope.key):
            self._log_from = self._log.stat().st_size
        self.ask("enter")
        self.follow_markers()

    def _leave(self, scope: Scope) -> None:
        if self.ask("leave", scope.width != "block", scope.key is not None) is False:
            self.report()
            self._kill()
        if scope.width != "block":
            self.report()
        if scope is self._changed_in:
            self._halt()
            self._changed, self._changed_in, self._stopped = {}, None, False
        if scope.width != "block":
            self._ended = 0

    def _halt(self) -> None:
        self.quiet()
        self.report()
        if self._process:
            self._ready = False
            self._process.stop()
        self._kill()

    def _kill(self) -> None:
        process, self._process = self._process, None
        self._ready = self._is_deaf = False
        if process:
            self._ended += 1
            process.kill()

    def _close(self) -> None:
        running.pop(self.sandbox, None)
        if os.getpid() == self._owner:
            self._halt()
        self._reserved.close()

    def _read(self, start: int) -> str:
        with self._log.open("rb") as file:
            file.seek(max(start, self._log.stat().st_size - _LONGEST_LOG))
            return file.read().decode(errors="replace")

    def _failed(self, what: str, log_from: int) -> HermeticError:
        log = tail(self._read(log_from))
        cause = f"{self.sandbox.config.app} {what}" + (f". Its log:\n{log}" if log else "")
        fix = "mend what the log shows, or set what the app lacks under [tool.hermetic.env]"
        return HermeticError("X_E2E_APP_FAILED", cause, fix)
