"""A project's databases, clock, seeds and network, and scopes that undo their changes."""

import atexit
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from hermetic import cache, children, layout, ledger, runfolder
from hermetic.config import PRIMARY, Config, DatabaseConfig
from hermetic.database import drivers, install
from hermetic.determinism import surroundings
from hermetic.determinism.controls import Controls
from hermetic.errors import HermeticError
from hermetic.network import sealing
from hermetic.network.gate import Gate
from hermetic.network.kernel.launch import Supervisor
from hermetic.postgres import environment, guard, scratch
from hermetic.postgres.dials import Dials
from hermetic.postgres.host import Host
from hermetic.scope import Scope

if TYPE_CHECKING:
    from hermetic.database.changes import Change
    from hermetic.database.handle import Database
    from hermetic.database.isolation import Isolation
    from hermetic.redis.keys import Keys

_FOR_A_DATABASE = ("hermetic.database.handle", "hermetic.database.journaled")

_open: "list[Sandbox]" = []


def active() -> "Sandbox":
    __tracebackhide__ = True
    if not _open:
        cause = "this needs a running test, in a project that uses hermetic"
        raise HermeticError("X_TEST_FIXTURE_UNAVAILABLE", cause, "hermetic init")
    return _open[-1]


class Sandbox:
    """Scopes take turns, and do not form a stack.

    `enter` makes a scope the current one. It then either `leave`s, which undoes it, or `pause`s,
    which keeps what it did until it is entered again and left. Meanwhile, older scopes may leave.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.hosts: dict[str, Host] = {}
        self.databases: dict[str, Database] = {}
        self.on_new_schema: list[Callable[[], None]] = []
        """Called when connections may be dead, or hold plans for objects that are gone."""
        self.on_enter: list[Callable[[Scope], None]] = []
        self.on_leave: list[Callable[[Scope], None]] = []
        """Called while the scope is still the current one, before anything is undone."""
        self.after_leave: list[Callable[[Scope], None]] = []
        self.broken = False
        """Set when a database could not be put back. From then on scopes undo nothing."""
        self.run = Scope("the run", "run")
        self._entered = [self.run]
        self._last_left = self.run
        self._between_scopes = False
        self._isolations: dict[str, Isolation] = {}
        self._resources = ExitStack()
        self._until_exit = self._resources.enter_context(ExitStack())
        self.controls = Controls(config, self.run)
        self._dials: dict[str, Dials] = {}

    def open(self, *, standby: bool = False, preload: Sequence[str] = ()) -> None:
        """Start the databases and point this process at them.

        On `standby` there are addresses but no scopes, and private servers start on first use.
        The modules in `preload` are imported while the servers start.
        """
        try:
            self._folder = self._until_exit.enter_context(runfolder.create())
            self.gate = Gate(sealing.first_policy(self.config, self._folder), self.run)
            self._until_exit.callback(self.gate.close)
            self._put(sealing.note_foreign_ports(self.gate.policy))
            self._resources.callback(surroundings.heed_variables)
            self._put(surroundings.variables(self.config))  # First, since migrations inherit them.
            self._put(layout.django_environment(self.config))
            redis = self._start_redis() if self.config.redis else None
            for database in self.config.databases.values():
                self._add_host(database)
            if self.hosts:
                scratch.sweep()
                cache.sweep_deleted_projects()
            self._standby = standby
            for host in () if standby else self.hosts.values():
                host.begin()
                preload = [*preload, *_FOR_A_DATABASE]
            for module in preload:
                import_module(module)
            for host in self.hosts.values():
                self._start(host)
            self.controls.open(self._folder)
            self._resources.callback(self.controls.close)
            if redis:
                self.controls.leaks.watchers.append(redis)
                self.controls.timeline.on_forward.append(redis.age)
            self._set_environment()
            _open.append(self)
            self._resources.callback(_open.remove, self)
        except BaseException:
            self.close()
            raise

    def add(self, database: DatabaseConfig) -> None:
        """One more, which the app turns out to have."""
        self._start(host := self._add_host(database))
        host.prepare()
        self._set_environment()
        self.gate.policy.databases.append((host.app.host, host.app.port))
        self.gate.policy.publish()

    def _add_host(self, database: DatabaseConfig) -> Host:
        self.hosts[database.name] = host = self._host(database)
        self._resources.callback(host.close)
        return host

    def _start(self, host: Host) -> None:
        host.set_dial(self.controls.timeline.dial)
        if self._standby:
            host.standby()
        else:
            host.start()
            self._isolate(host.database.name, host)

    def _start_redis(self) -> "Keys":
        from hermetic.redis.keys import Keys
        from hermetic.redis.server import Server

        server = self._resources.enter_context(closing(Server(self._folder)))
        self._put({environment.REDIS_PORT: str(server.port)})
        return Keys(server)

    def seal(self, supervisor: Supervisor) -> None:
        """Seal this process and its children until it exits, which is later than `close`."""
        atexit.register(self._until_exit.pop_all().close)
        self._put(sealing.without_proxies(self.gate.policy))
        databases = [(host.app.host, host.app.port) for host in self.hosts.values()]
        sealing.seal(self.gate, [place for place in databases if place[0][0] != "/"], supervisor)
        ledger.enter("This happened while conftest or the app was imported.")

    def wake(self) -> None:
        """Do what `standby` put off."""
        self._standby = False
        for name, host in self.hosts.items():
            host.wake()
            self._isolate(name, host)
        self.controls.reseed("the run")

    def close(self) -> None:
        self._resources.close()

    def _host(self, database: DatabaseConfig) -> Host:
        finish = install.finish(database.isolation)
        if url := environment.external_url():
            from hermetic.postgres.external import ExternalHost

            return ExternalHost(self.config, database, finish, url)
        from hermetic.postgres.private import PrivateHost

        return PrivateHost(self.config, database, finish)

    def _isolate(self, name: str, host: Host) -> None:
        from hermetic.database.handle import Database
        from hermetic.database.journaled import Journaled
        from hermetic.database.recloned import Recloned

        kind = Recloned if host.database.isolation == "clone" else Journaled
        with host.coded_errors("X_TEST_DB_UNAVAILABLE", "the clone could not be opened"):
            isolation = kind(host, partial(self._new_schema, name))
            if host.has_token:
                self._dials[name] = self._resources.enter_context(closing(Dials(host)))
                self.controls.servers.append(self._dials[name])
        self._isolations[name] = self._resources.enter_context(closing(isolation))
        self.databases[name] = Database(host.app, host.admin, self, partial(self.changes, name))
        self._resources.callback(self.databases[name]._close)

    def _new_schema(self, name: str) -> None:
        self.databases[name]._close()
        if name in self._dials:
            self._dials[name].after_new_schema()
        for listener in self.on_new_schema:
            listener()

    def _set_environment(self) -> None:
        addresses = {name: host.app for name, host in self.hosts.items()}
        token = all(host.has_token for host in self.hosts.values())
        changes = environment.overrides(self.config, addresses, addresses.get(PRIMARY), token=token)
        self._resources.callback(children.carry)
        self._put(changes | {children.SANDBOX: self._folder})
        children.carry()
        surroundings.heed_variables()
        if addresses:
            self._resources.callback(
                guard.allow_only, guard.allow_only(changes[children.DATABASES])
            )
        drivers.install()

    def on_close(self, callback: Callable[[], None]) -> None:
        self._resources.callback(callback)

    def _put(self, variables: dict[str, str | None]) -> None:
        self._resources.callback(surroundings.put, surroundings.put(variables))

    @property
    def current(self) -> Scope:
        return self._entered[-1]

    def enter(self, scope: Scope) -> list[HermeticError]:
        """Charge what happens from now on to `scope`. Returns what `wait` does."""
        interrupting = not self._between_scopes
        self._turn_gate(scope)
        try:
            if not interrupting:  # Nothing has happened that could need settling.
                return self.wait()
            self._settle(self.current)
            return []
        finally:
            self._between_scopes = False
            self._entered.append(scope)
            self._control(self.controls.enter, scope, interrupting=interrupting)
            for listener in self.on_enter:
                listener(scope)

    def pause(self, scope: Scope) -> None:
        """Go back to the scope that this one interrupted, and keep what it did."""
        self._exit(scope)
        self._turn_gate(self.current)
        self.controls.leaks.pause(scope)
        self._settle(scope)
        self._resume(scope)

    def leave(self, scope: Scope) -> list[HermeticError]:
        """Undo the current scope, and return what it did wrong.

        If it interrupted no other, the undo may still be running until the next `enter` or `wait`.
        """
        for listener in self.on_leave:
            listener(scope)
        self._exit(scope)
        self._last_left = scope
        # First, since a stray patch could break the undo.
        errors = self.controls.forget(scope, self._heir(scope, self.config.databases.get(PRIMARY)))
        self._turn_gate(self.current)
        self.gate.forget(scope)
        try:
            errors += self._each(partial(self._undo, scope))
            return errors if self._between_scopes else errors + self.wait()
        finally:
            self._resume(scope)
            for listener in self.after_leave:
                listener(scope)

    def _resume(self, after: Scope) -> None:
        self._control(self.controls.resume, self.current, after, in_sql=not self._between_scopes)

    def _control(self, call: Callable[..., None], *args: Scope, **keywords: bool) -> None:
        if self.broken:
            self.controls.servers.clear()
        try:
            call(*args, **keywords)
        except HermeticError:
            self.broken = True
            raise

    def wait(self) -> list[HermeticError]:
        """Let the last undo end, and return what more it found wrong."""
        return self._each(lambda isolation: isolation.wait())

    def _undo(self, scope: Scope, isolation: "Isolation") -> list[HermeticError]:
        database = isolation.host.database
        self.databases[database.name]._leave(scope)
        if (heir := self._heir(scope, database)) is None:
            return isolation.undo(scope)
        isolation.settle(scope, lasting=True)
        isolation.hand_over(scope, heir)
        return []

    def _heir(self, scope: Scope, database: DatabaseConfig | None) -> Scope | None:
        """Who takes over the scope's rows, if they are not to be undone."""
        if database is None or scope.width == "block":
            return None
        if database.reset == "never":
            return self.run
        return (
            scope.file
            if scope.file and (database.reset == "module" or scope.file.keeps_rows)
            else None
        )

    def abandon(self, scope: Scope) -> None:
        """End the current scope without undoing it, because the run is ending too."""
        self._exit(scope)
        self.controls.forget(scope)
        self._turn_gate(self.current)
        self.gate.forget(scope)

    def _turn_gate(self, scope: Scope) -> None:
        if scope.width != "block":
            where = "between tests" if scope is self.run else f"in {scope.label}"
            ledger.enter("" if scope.width == "test" else f"This happened {where}.")
        self.gate.turn_to(scope)

    @contextmanager
    def scope(self, label: str, key: str | None = None) -> Iterator[None]:
        """A block that is always undone, whatever `reset` says."""
        __tracebackhide__ = True
        self.enter(block := Scope(label, "block", key=key))
        try:
            yield
        except BaseException as raised:
            for error in self.leave(block) + self.wait():
                raised.add_note(str(error))
            raise
        if errors := self.leave(block) + self.wait():
            raise errors[0]

    def changes(self, name: str, limit: int | None = None) -> "list[Change]":
        isolation = self._isolations[name]
        with isolation.host.coded_errors("X_DB_SERVER_LOST", "the journal could not be read"):
            return isolation.changes(self.current, limit)

    def keep(self, test: str) -> list[HermeticError]:
        """Save the databases for `hermetic db shell`, once the current scope's locks are gone."""
        from hermetic.database import kept

        errors = []
        for name, isolation in self._isolations.items():
            self.databases[name]._leave(self.current)
            with isolation.host.coded_errors("X_DB_SERVER_LOST", "the database could not be kept"):
                errors += isolation.end_sessions(self.current)
        kept.save(list(self.hosts.values()), test)
        return errors

    def _exit(self, scope: Scope) -> None:
        if scope is not self.current:
            if scope not in self._entered:
                return
            # A checkpoint that was entered and never left ends with the scope around it.
            for inner in self._entered[self._entered.index(scope) + 1 :]:
                self.controls.timeline.forget(inner)
                self.gate.forget(inner)
                for isolation in self._isolations.values():
                    isolation.hand_over(inner, scope)
        del self._entered[self._entered.index(scope) :]
        self._between_scopes = len(self._entered) == 1

    def _settle(self, scope: Scope) -> None:
        self._each(lambda isolation: isolation.settle(scope))

    def _each(
        self, step: "Callable[[Isolation], list[HermeticError] | None]"
    ) -> list[HermeticError]:
        errors: list[HermeticError] = []
        for isolation in () if self.broken else self._isolations.values():
            try:
                errors += step(isolation) or ()
            except BaseException as error:
                raise self._break(isolation, error) from None
        return errors

    def _break(self, isolation: "Isolation", error: BaseException) -> BaseException:
        from hermetic.postgres.connection import ConnectionLost, Rejected

        self.broken = True
        if not isinstance(error, ConnectionLost | Rejected):
            return error
        # Class 57 is a server that is shutting down or has crashed.
        if isinstance(error, ConnectionLost) or error.sqlstate.startswith("57"):
            return isolation.host.failure("X_DB_SERVER_LOST", "the test server stopped answering")
        cause = f"the database was not put back after {self._last_left.label}: {error}"
        return isolation.host.failure("X_DB_RESET_FAILED", cause)
