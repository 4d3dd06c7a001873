"""A clone on the server that TEST_DATABASE_URL names, beside databases that are not ours."""

import getpass
import json
import re
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from hermetic import cache
from hermetic.config import Config, DatabaseConfig
from hermetic.determinism.wallclock import real_ns
from hermetic.errors import NO_SPACE, HermeticError
from hermetic.postgres import binaries, dials, environment
from hermetic.postgres.address import Address
from hermetic.postgres.cluster import MARK, Cluster
from hermetic.postgres.connection import (
    ADMIN_SETTINGS,
    Connection,
    ConnectionLost,
    Rejected,
    identifier,
    literal,
)
from hermetic.postgres.host import Finish, Host
from hermetic.postgres.recipe import Recipe
from hermetic.postgres.server import new_password

# Each worker has three connections of ours, one for the `db` fixture and at least one for the app.
CONNECTIONS_PER_WORKER = 5
_RUN = re.compile(r"hermetic_test_[0-9a-f]{12}")
_TEMPLATE = "hermetic_template_"
_TOO_MANY_CONNECTIONS = "53300"
_UNKNOWN_SETTING = "42704"
_NOT_AUTHORIZED = "28000"
_FIX = "correct TEST_DATABASE_URL, or unset it to get a private server"

_FREE_CONNECTIONS = """
    select current_setting('max_connections')::int
            - current_setting('superuser_reserved_connections')::int
            - coalesce(current_setting('reserved_connections', true)::int, 0)
            - (select count(*) from pg_stat_activity where datid is not null),
        (select rolconnlimit - (select count(*) from pg_stat_activity where usename = user)
         from pg_roles where rolname = user and rolconnlimit >= 0 and not rolsuper)
"""


def parse(url: str) -> Address:
    try:
        server = Address.parse(url)
        if not server.host.startswith("/"):
            server.host.encode("idna")
        return server if server.user else replace(server, user=getpass.getuser())
    except UnicodeError:
        problem = "has a host name that is not valid"
    except (KeyError, OSError):  # A container's user often has no name.
        problem = "names no user"
    except ValueError as error:
        problem = str(error)
    raise HermeticError("X_CONFIG_INVALID", f"TEST_DATABASE_URL {problem}", _FIX)


def connect(server: Address, run: str = "hermetic") -> Cluster:
    """A run is alive for as long as a session carries its name."""
    # pg8000 refuses application_name as a start-up parameter of its own.
    settings = {**ADMIN_SETTINGS, "options": f"-c application_name={run}"}
    try:
        return Cluster(Connection(server, settings))
    except ConnectionLost as error:
        why = str(error)
    except Rejected as error:
        why = str(error)
        if error.sqlstate == _TOO_MANY_CONNECTIONS:
            fix = "use fewer workers, or raise max_connections or the role's CONNECTION LIMIT"
            raise HermeticError("X_DB_CONNECTION_LIMIT", f"{server.server}: {error}", fix) from None
        if error.sqlstate == _UNKNOWN_SETTING:
            why += " (Postgres 14 or later is needed)"
    cause = f"cannot connect to TEST_DATABASE_URL's server {server.server}: {why}"
    raise HermeticError("X_TEST_DB_UNAVAILABLE", cause, _FIX)


@contextmanager
def connected(url: str) -> Iterator[Cluster]:
    cluster = connect(parse(url))
    try:
        yield cluster
    except (ConnectionLost, Rejected) as error:
        cause = f"{cluster.connection.address.server}: {error}"
        raise HermeticError("X_TEST_DB_UNAVAILABLE", cause, _FIX) from None
    finally:
        cluster.connection.close()


def sweep(cluster: Cluster) -> int:
    """Drop the databases and roles of dead runs, and the owners of templates that are gone."""
    databases, roles = cluster.marked_databases(), cluster.marked_roles()
    # Asked last: whatever was listed above was made by a session that had already connected.
    # A migration can outlive its killed run, and must not keep its superuser by doing so.
    names = """select application_name from pg_stat_activity
        union select datname::text from pg_stat_activity where datname !~ '_build$'"""
    alive = set(_RUN.findall(" ".join(filter(None, cluster.connection.column(names)))))
    half_dropped = cluster.connection.column(
        "select datname from pg_database where datconnlimit = -2 and starts_with(datname, $1)",
        _TEMPLATE,
    )

    def dead(name: str) -> bool:
        run = _RUN.match(name)
        return name in half_dropped if run is None else run[0] not in alive

    return _remove(cluster, databases, roles, dead)


def _remove(
    cluster: Cluster, databases: list[str], roles: list[str], chosen: Callable[[str], bool]
) -> int:
    """What cannot go now is left to a later sweep, and never fails this run."""
    dropped = 0
    for name in filter(chosen, databases):
        with suppress(Rejected):
            cluster.drop(name)
            dropped += 1
    for name in filter(chosen, roles if cluster.superuser else ()):
        with suppress(Rejected):
            cluster.retire_role(name)
    return dropped


def templates(cluster: Cluster, project: str | None = None) -> list[tuple[str, dict[str, Any]]]:
    """Each complete template and its manifest, most recently used first."""
    found = []
    for name, comment in cluster.connection.rows(
        "select datname, shobj_description(oid, 'pg_database') from pg_database"
        " where datname = any($1) and starts_with(datname, $2) and datconnlimit = $3",
        cluster.marked_databases(),
        _TEMPLATE,
        MARK,
    ):
        with suppress(TypeError, ValueError, KeyError):
            manifest = json.loads(comment)
            if project in (None, manifest["project"]):
                found.append((manifest["used"], name, manifest))
    return [(name, manifest) for _, name, manifest in sorted(found, reverse=True)]


def evict(cluster: Cluster, project: str, keep: int) -> int:
    """Drop a project's older templates, except those that a run is using."""
    dropped = 0
    with _locked(cluster, project):
        for name, _ in templates(cluster, project)[keep:]:
            users = (
                "select from pg_locks where locktype = 'advisory' and classid = $1 and objid = $2"
            )
            if not cluster.connection.rows(users, MARK, _lock_key(name)):
                cluster.drop(name)
                dropped += 1
    return dropped


def project_key(config: Config, database: DatabaseConfig) -> str:
    """By the folder's name, not its path, so that CI's changing paths do not pile up templates."""
    return cache.digest(config.root.name, database.name)


def _lock_key(name: str) -> int:
    return zlib.crc32(name.encode()) >> 1


@contextmanager
def _locked(cluster: Cluster, project: str) -> Iterator[None]:
    cluster.connection.rows("select pg_advisory_lock($1, $2)", MARK, _lock_key(project))
    yield  # After an error the connection is closed, which lets go as well.
    cluster.connection.rows("select pg_advisory_unlock($1, $2)", MARK, _lock_key(project))


class ExternalHost(Host):
    def __init__(self, config: Config, database: DatabaseConfig, finish: Finish, url: str) -> None:
        super().__init__(config, database, finish)
        self._server = parse(url)
        self._run = f"hermetic_test_{secrets.token_hex(6)}"
        self._project = project_key(config, database)
        self.app = self.admin = self._server.at(self._run)
        self.template = ""
        self.cluster = connect(self._server, self._run)

    @cached_property
    def binaries(self) -> binaries.Binaries:
        return binaries.for_client(self.cluster.major)

    @property
    def has_token(self) -> bool:
        return bool(self.cluster.superuser)

    def describe(self) -> str:
        where = f"at {self._server.server} (TEST_DATABASE_URL)"
        return f"Postgres {self.cluster.version} {where}, {self.template_status}"

    def prepare(self) -> None:
        if self.template:
            return
        with self.coded_errors("X_TEST_DB_UNAVAILABLE", "the template could not be set up"):
            self._check_server()
            if not environment.in_worker():  # Workers were counted together.
                self.require_connections(1)
            sweep(self.cluster)  # First, since the migrations may fail or need the room.
            recipe = self._recipe(f"{self.cluster.version} as {self._server.user}")
            with _locked(self.cluster, self._project):
                name, manifest = self._find_or_build(recipe)
                self._describe_template(name, manifest)
                lock = "select pg_advisory_lock_shared($1, $2)"
                self.cluster.connection.rows(lock, MARK, _lock_key(name))
            self.template = name
            recipe.share(manifest)
            if evict(self.cluster, self._project, keep=cache.KEPT_ENTRIES):
                sweep(self.cluster)

    def _check_server(self) -> None:
        database, cluster, user = self.database, self.cluster, identifier(self._server.user)
        if database.postgres not in (None, cluster.major):
            cause = (
                f"TEST_DATABASE_URL's server is Postgres {cluster.version}, and {database.table} "
                f"needs {database.postgres}"
            )
            raise HermeticError("X_CONFIG_INVALID", cause, _FIX)
        if cluster.superuser:
            return
        if database.isolation == "journal" or database.role != "owner":
            raise HermeticError(
                "X_DB_PRIVILEGES",
                f"{user} is not a superuser, which the change journal and `role` both need",
                f"ALTER ROLE {user} SUPERUSER;  -- or, for a slower clone per test, run ALTER ROLE "
                f'{user} CREATEDB, set isolation = "clone" and no `role` under {database.table}, '
                'and clock = "real" under [tool.hermetic]',
            )
        if not cluster.connection.value("select rolcreatedb from pg_roles where rolname = user"):
            cause = f"{user} cannot create databases"
            raise HermeticError("X_DB_PRIVILEGES", cause, f"ALTER ROLE {user} CREATEDB;")
        if self.config.clock != "real":
            raise dials.unavailable(f"its clock needs a superuser, and {user} is none")

    def _find_or_build(self, recipe: Recipe) -> tuple[str, dict[str, Any]]:
        reasons = []
        for name, manifest in templates(self.cluster, self._project):
            if manifest.get("format") != cache.FORMAT:
                continue
            if (why := recipe.why_stale(manifest)) is None:
                return name, manifest
            reasons.append(why)
        owner = self._server.at(f"{self._run}_build")
        if self.cluster.superuser:
            owner = replace(owner, user=f"{self._run}_owner", password=new_password())
        with self._building(reasons[0] if reasons else "no template is cached"):
            try:
                manifest = self._migrate(self.cluster, recipe, owner)
            except HermeticError as error:
                raise self._blame_server(error, owner) from None
            self._require_role(self.cluster)
        self._describe_template(owner.name, manifest)
        name = f"{_TEMPLATE}{secrets.token_hex(6)}"
        self.cluster.rename(owner.name, name)  # Only now can anyone take it for a template.
        return name, manifest

    def _blame_server(self, error: HermeticError, owner: Address) -> HermeticError:
        """Migrations that are sound on a private server can still fail on a shared one."""
        if error.code != "X_MIGRATION_FAILED":
            return error
        if re.search(r'role ".*" already exists', error.cause):
            fix = (
                "roles outlive databases on a shared server, so create it only if it is missing: "
                "DO $$ BEGIN CREATE ROLE ...; EXCEPTION WHEN duplicate_object THEN NULL; END $$"
            )
            return HermeticError(error.code, error.cause, fix)
        with suppress(Rejected):
            self._try_login(owner)
        return error

    def _try_login(self, address: Address) -> None:
        try:
            Connection(address, {}).close()
        except Rejected as error:
            # The same code is given for a role that has since lost LOGIN.
            if error.sqlstate != _NOT_AUTHORIZED or error.routine == "InitializeSessionUserId":
                raise
            raise HermeticError(
                "X_TEST_DB_UNAVAILABLE",
                f"{self._server.server} turns away the roles and databases made for a run: {error}",
                "let all roles reach all databases by password in its pg_hba.conf, or use a TCP "
                "address in TEST_DATABASE_URL if its socket has peer authentication",
            ) from None

    def _describe_template(self, name: str, manifest: dict[str, Any]) -> None:
        stamp = {"format": cache.FORMAT, "project": self._project, "used": real_ns() / 1e9}
        comment = literal(json.dumps(manifest | stamp))
        self.cluster.connection.rows(f"comment on database {identifier(name)} is {comment}")

    def start(self) -> None:
        self.prepare()
        with self.coded_errors("X_TEST_DB_UNAVAILABLE", "the clone could not be set up"):
            self.cluster.clone(self.template, self._run)
            if self.cluster.superuser:
                self.app = replace(self.app, user=self._run, password=new_password())
                self._create_login()
            self._try_login(self.app)

    def _create_login(self) -> None:
        """A login of this run's own, so that no existing role's password is ever changed."""
        role = self.database.role
        if role == "superuser":
            self.cluster.create_role(self._run, self.app.password, "superuser")
            return
        if role == "owner":
            role = self.cluster.traits(self.template).owner
        self.cluster.create_role(self._run, self.app.password, f"in role {identifier(role)}")
        self.cluster.alter_role(self._run, f"set role to {literal(role)}")
        self.cluster.copy_role_settings(role, self._run, self._run)

    def standby(self) -> None:
        self.start()

    def require_connections(self, workers: int) -> None:
        with self.coded_errors("X_TEST_DB_UNAVAILABLE", "its connections could not be counted"):
            on_server, for_role = self.cluster.connection.rows(_FREE_CONNECTIONS)[0]
        free, fix = on_server, "raise max_connections"
        if for_role is not None and for_role < on_server:
            free, fix = for_role, f"ALTER ROLE {identifier(self._server.user)} CONNECTION LIMIT -1"
        each = CONNECTIONS_PER_WORKER * len(self.config.databases)
        if workers == 1 and not self.template:
            free += len(self.config.databases)  # Those that this process holds are among them.
        if free < each * workers:
            who = f"{workers} workers need" if workers > 1 else "a run needs"
            raise HermeticError(
                "X_DB_CONNECTION_LIMIT",
                f"{who} at least {each * workers} connections, and {self._server.server} has "
                f"{max(free, 0)} free",
                f"{fix}, or run: pytest -n {free // each}" if free >= each else fix,
            )

    def failure(self, code: str, cause: str) -> HermeticError:
        if re.search(NO_SPACE, cause):
            return HermeticError("X_DB_DISK_FULL", cause, f"free space on {self._server.server}")
        return HermeticError(code, f"{cause} (server {self._server.server})", _FIX)

    def close(self) -> None:
        """On a new connection, since an interrupt may have left this one in mid-answer."""
        self.cluster.connection.close()
        with suppress(HermeticError, ConnectionLost, Rejected):
            cluster = connect(self._server)
            with cluster.connection:
                marked = cluster.marked_databases(), cluster.marked_roles()
                _remove(cluster, *marked, lambda name: name.startswith(self._run))
