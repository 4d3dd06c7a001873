"""A server of this process's own, started from a cached data directory."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from hermetic import cache, children
from hermetic.config import PRIMARY, Config, DatabaseConfig
from hermetic.errors import HermeticError
from hermetic.postgres import binaries, dials, guard, scratch
from hermetic.postgres.address import Address
from hermetic.postgres.host import Finish, Host
from hermetic.postgres.recipe import Recipe
from hermetic.postgres.server import INITDB_OPTIONS, LOOPBACK, Server, new_password

if TYPE_CHECKING:
    from hermetic.postgres.cluster import Cluster

OWNER = "hermetic"


class PrivateHost(Host):
    template = "hermetic_template"

    def __init__(self, config: Config, database: DatabaseConfig, finish: Finish) -> None:
        super().__init__(config, database, finish)
        name = "hermetic_test" if database.name == PRIMARY else f"hermetic_test_{database.name}"
        user = OWNER if database.role in ("owner", "superuser") else database.role
        self.app = Address(LOOPBACK, 0, name, user, new_password(), private=True)
        self._resources = ExitStack()
        self._entry: cache.Entry | None = None
        self._server: Server | None = None
        self._begun: Server | None = None
        self._waking = threading.Lock()

    @cached_property
    def binaries(self) -> binaries.Binaries:
        return binaries.for_server(self.database.postgres, self.database.packages)

    @property
    def has_token(self) -> bool:
        return True

    def describe(self) -> str:
        where = "private servers"
        if self._server:
            where = f"a private server {'in memory' if self._server.in_memory else 'on disk'}"
        return f"Postgres {self.binaries.version}, {where}, {self.template_status}"

    @cached_property
    def _store(self) -> cache.Store:
        folder = cache.claim_project_folder(self.config.root)
        return cache.Store(folder / "templates" / self.database.name)

    def prepare(self) -> None:
        if self._entry:
            return
        recipe = self._recipe(self.binaries.identity)
        if self._find(recipe):
            with cache.exclusively(self._store.path):
                if why := self._find(recipe):  # Another run may have built it while we waited.
                    with self._building(why):
                        self._entry = self._build(recipe)
        assert self._entry is not None
        self._resources.callback(self._entry.close)
        self._entry.mark_used()
        recipe.share(self._entry.manifest)

    def _find(self, recipe: Recipe) -> str | None:
        """Take a template that fits, or say why the newest does not."""
        reasons = []
        for entry in self._store.entries():
            if (why := recipe.why_stale(entry.manifest)) is None:
                self._entry = entry
                return None
            entry.close()
            reasons.append(why)
        return reasons[0] if reasons else "no template is cached"

    def _build(self, recipe: Recipe) -> cache.Entry:
        with self._empty_cluster() as (server, cluster):
            owner = replace(server.admin, name=self.app.name, user=OWNER, password=new_password())
            try:
                manifest = self._migrate(cluster, recipe, owner, server.folder)
            except HermeticError as error:
                trouble = server.failure(error.code, error.cause)
                raise (trouble if trouble.code == "X_DB_DISK_FULL" else error) from None
            self._require_role(cluster)
            cluster.rename(owner.name, self.template)
            # The first clone is cached ready made. The template's own files would be the same
            # bytes, so they are left out, and copied from the clone's only if a run needs them.
            cluster.clone(self.template, self.app.name)
            folder = "select 'base/' || oid from pg_database where datname = $1"
            for key, name in (("clone", self.app.name), ("template", self.template)):
                manifest[key] = cluster.connection.value(folder, name)
            return server.save(self._store, manifest, without=manifest["template"])

    @contextmanager
    def _empty_cluster(self) -> Iterator[tuple[Server, "Cluster"]]:
        store = cache.Store(cache.home() / "initdb")
        with ExitStack() as stack:
            entry = stack.enter_context(closing(self._initdb(store)))
            try:
                running = stack.enter_context(self._running(entry))
            except HermeticError as error:
                if not _may_be_damage(error):
                    raise
                store.discard(entry)
                entry = stack.enter_context(closing(self._initdb(store)))
                running = stack.enter_context(self._running(entry))
            yield running

    def _initdb(self, store: cache.Store) -> cache.Entry:
        """initdb's result is cached too, since every template begins with it."""
        from hermetic.postgres.connection import Connection

        key = cache.digest(self.binaries.identity, INITDB_OPTIONS, children.TOKEN, dials.source())
        with cache.exclusively(store.path):
            for entry in store.entries():
                if entry.manifest["key"] == key:
                    entry.mark_used()
                    return entry
                entry.close()
            with self._running(None) as (server, cluster):
                cluster.alter_role(server.admin.user, "", server.admin.password)
                # Databases that a suite creates are ours too, whichever template they come from.
                cluster.connection.rows("alter database template0 allow_connections true")
                for name in ("template0", "template1", "postgres"):
                    with Connection(server.admin.at(name)) as connection:
                        guard.install_token(connection)
                        dials.install(connection)
                cluster.connection.rows("alter database template0 allow_connections false")
                return server.save(store, {"key": key})

    @contextmanager
    def _running(self, entry: cache.Entry | None) -> Iterator[tuple[Server, "Cluster"]]:
        begun, self._begun = self._begun, None
        with closing(begun or Server(self.binaries, entry)) as server:
            from hermetic.postgres.cluster import Cluster
            from hermetic.postgres.connection import Connection, ConnectionLost, Rejected

            try:
                server.wait()
                with Connection(server.admin) as connection:
                    yield server, Cluster(connection)
            except (ConnectionLost, Rejected) as error:
                cause = f"the server could not be set up: {error}"
                raise server.failure("X_TEST_DB_UNAVAILABLE", cause) from None

    def begin(self) -> None:
        self.prepare()
        self._begun = Server(self.binaries, self._entry)

    def start(self) -> None:
        self.prepare()
        try:
            self._start()
        except HermeticError as error:
            if not _may_be_damage(error) or self.template_status != "template reused":
                raise
            assert self._entry is not None
            self._store.discard(self._entry)
            self._entry = None
            self.prepare()
            self._start()

    def _start(self) -> None:
        with ExitStack() as resources:
            server, self.cluster = resources.enter_context(self._running(self._entry))
            self.admin = replace(server.admin, name=self.app.name, password=new_password())
            powers = "superuser" if self.database.role == "superuser" else ""
            self.cluster.alter_role(self.app.user, f"login {powers}", self.app.password)
            if self.app.user == self.admin.user:
                self.admin = replace(self.admin, password=self.app.password)
            self.cluster.alter_role(self.admin.user, "", self.admin.password)
            self._resources.enter_context(resources.pop_all())
        self._server = server
        self.set_dial(self.dial)
        self.app = replace(self.app, port=self.app.port or server.admin.port)

    def set_dial(self, dial: int) -> None:
        """Databases that the suite creates read it from a file, of one fixed length."""
        super().set_dial(dial)
        if self._server:
            with suppress(OSError):  # The next statement tells what became of the server.
                file = os.open(self._server.data / dials.FILE, os.O_WRONLY | os.O_CREAT, 0o600)
                try:
                    os.fchmod(file, 0o644)
                    os.write(file, b"%32d" % dial)
                finally:
                    os.close(file)

    def reclone(self, source: str) -> None:
        assert self._entry is not None
        assert self._server is not None
        if source == self.template:
            self._server.supply(self._entry.manifest["template"], self._entry.manifest["clone"])
        super().reclone(source)

    def standby(self) -> None:
        from hermetic.postgres.standby import Standby

        def connect() -> socket.socket:
            self.wake()
            return socket.create_connection((self.admin.host, self.admin.port))

        standby = self._resources.enter_context(closing(Standby(LOOPBACK, connect)))
        self.app = replace(self.app, port=standby.port)

    def wake(self) -> None:
        with self._waking:
            if self._server is None:
                self.start()

    def failure(self, code: str, cause: str) -> HermeticError:
        assert self._server is not None
        return self._server.failure(code, cause)

    def close(self) -> None:
        if self._begun:
            self._begun.close()
        self._resources.close()


def _may_be_damage(error: HermeticError) -> bool:
    """Cache cleaners and power cuts damage cached files. Building again costs only time."""
    return error.code == "X_TEST_DB_UNAVAILABLE" and not isinstance(error, scratch.NoFolder)
