"""Create, clone and drop databases and roles, and only ever ones that carry our mark."""

import base64
import csv
import hashlib
import hmac
import secrets
from dataclasses import dataclass

from hermetic.errors import HermeticError
from hermetic.postgres.connection import Connection, Rejected, identifier, literal

# The mark is a connection limit, because that is set by the same statement that creates the
# database or role: no crash can leave one of ours unmarked, and an app's COMMENT cannot erase it.
MARK = 0x68726D74
PREFIX = "hermetic_"

# Settings whose stored value is a list of names that were quoted one by one.
_LISTS = ("search_path", "temp_tablespaces", "session_preload_libraries", "local_preload_libraries")
_INSUFFICIENT_PRIVILEGE = "42501"


@dataclass(frozen=True)
class Traits:
    """What CREATE DATABASE ... TEMPLATE and pg_dump both leave behind."""

    owner: str
    settings: tuple[tuple[str | None, str], ...] = ()
    grants: tuple[tuple[str | None, str, bool], ...] | None = None


class Cluster:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        number, self.superuser = connection.rows(
            "select current_setting('server_version_num')::int,"
            " current_setting('is_superuser')::bool"
        )[0]
        self.major: int = number // 10000
        self.version = f"{self.major}.{number % 10000}"
        # FILE_COPY is the faster strategy, but forces checkpoints that only our own server enjoys.
        copy_files = connection.address.private and self.major >= 15
        self._strategy = "strategy file_copy" if copy_files else ""

    def create(self, name: str, traits: Traits, collation: str | None) -> None:
        locale = ""
        if collation:
            if self.major < 15:
                cause = f"`collation` needs Postgres 15 or later, and this is {self.version}"
                raise HermeticError("X_CONFIG_INVALID", cause, 'set postgres = "18", or remove it')
            locale = f"locale_provider icu icu_locale {literal(collation)}"
        self._create(name, "template0", traits, f"encoding 'UTF8' {locale}")

    def clone(self, source: str, name: str) -> None:
        self._create(name, source, self.traits(source), "")

    def _create(self, name: str, source: str, traits: Traits, options: str) -> None:
        target = identifier(name)
        self.connection.rows(
            f"create database {target} template {identifier(source)} {options} {self._strategy}"
            f" owner {identifier(traits.owner)} connection limit {MARK}"
        )
        statements = []
        for role, setting in traits.settings:
            scope = f"role {identifier(role)} in database" if role else "database"
            statements.append(f"alter {scope} {target} {_set(setting)}")
        if traits.grants is not None:
            statements.append(f"revoke all on database {target} from public")
            for role, privilege, grantable in traits.grants:
                statements.append(
                    f"grant {privilege} on database {target} to {identifier(role or 'public')}"
                    + (" with grant option" if grantable else "")
                )
        if statements:
            self.connection.rows(";".join(statements))

    def traits(self, name: str) -> Traits:
        oid, owner, has_grants = self.connection.rows(
            "select oid, pg_get_userbyid(datdba), datacl is not null"
            " from pg_database where datname = $1",
            name,
        )[0]
        settings = self.connection.rows(
            "select pg_get_userbyid(nullif(setrole, 0)), unnest(setconfig)"
            " from pg_db_role_setting where setdatabase = $1",
            oid,
        )
        grants = has_grants and self.connection.rows(
            "select pg_get_userbyid(nullif(grantee, 0)), privilege_type, is_grantable"
            " from pg_database, aclexplode(datacl) where oid = $1",
            oid,
        )
        return Traits(
            owner, tuple(map(tuple, settings)), tuple(map(tuple, grants)) if has_grants else None
        )

    def close_to_connections(self, name: str) -> None:
        """Make a database fit to be a template."""
        self.connection.rows(
            f"alter database {identifier(name)} allow_connections false connection limit {MARK}"
        )
        self.end_sessions(name)

    def rename(self, name: str, to: str) -> None:
        self.connection.rows(f"alter database {identifier(name)} rename to {identifier(to)}")

    def drop(self, name: str) -> None:
        if name not in self.marked_databases():
            return
        self.end_sessions(name)  # FORCE alone refuses a database with an active slot.
        drop = f"drop database if exists {identifier(name)}"
        try:
            self.connection.rows(f"{drop} with (force)")
        except Rejected as error:
            if error.sqlstate != _INSUFFICIENT_PRIVILEGE:
                raise
            self.connection.rows(drop)  # An ordinary role may end autovacuum only this way.

    def end_sessions(self, name: str) -> None:
        """Postgres looks again for a database's sessions only every 100 ms. Look more often."""
        sessions = "from pg_stat_activity where datname = $1 and usename is not null"
        for _ in range(1000):
            try:
                if not self.connection.rows(f"select pg_terminate_backend(pid) {sessions}", name):
                    return
            except Rejected as error:
                if error.sqlstate != _INSUFFICIENT_PRIVILEGE:
                    raise
                return
            self.connection.rows("select pg_sleep(0.001)")

    def marked_databases(self) -> list[str]:
        # A limit of -2 is Postgres's own note of a DROP DATABASE that was interrupted.
        return self.connection.column(
            "select datname from pg_database where datconnlimit in ($1, -2)"
            " and starts_with(datname, $2) and pg_has_role(datdba, 'usage')",
            MARK,
            PREFIX,
        )

    def marked_roles(self) -> list[str]:
        return self.connection.column(
            "select rolname from pg_roles where rolconnlimit = $1 and starts_with(rolname, $2)",
            MARK,
            PREFIX,
        )

    def create_role(self, name: str, password: str, options: str) -> None:
        self.connection.rows(
            f"create role {identifier(name)} login connection limit {MARK}"
            f" password {literal(verifier(password, self._iterations))} {options}"
        )

    def retire_role(self, name: str) -> None:
        """Drop a role, or if it still owns something, leave it unable to log in."""
        try:
            self.connection.rows(f"drop role if exists {identifier(name)}")
        except Rejected:
            armed = "select from pg_roles where rolname = $1 and (rolcanlogin or rolsuper)"
            if self.connection.rows(armed, name):
                self.alter_role(name, "nosuperuser nologin password null")

    def alter_role(self, name: str, options: str, password: str | None = None) -> None:
        if password is not None:
            options += f" password {literal(verifier(password, self._iterations))}"
        self.connection.rows(f"alter role {identifier(name)} {options}")

    def copy_role_settings(self, source: str, name: str, database: str) -> None:
        """Give `name` the settings that a login as `source` would get in that database."""
        for setting in self.connection.column(
            "select unnest(setconfig) from pg_db_role_setting s"
            " left join pg_database d on d.oid = setdatabase"
            " where pg_get_userbyid(setrole) = $1 and (setdatabase = 0 or datname = $2)"
            " order by setdatabase",
            source,
            database,
        ):
            self.alter_role(name, _set(setting))

    def roles(self) -> list[str]:
        return self.connection.column("select rolname from pg_roles where rolname !~ '^pg_'")

    @property
    def _iterations(self) -> int:
        """Stretching adds nothing to a random password, and costs every connection 2 ms or more.

        Another's server may run the SCRAM exchange, where clients insist on the usual count.
        """
        return 1 if self.connection.address.private else 4096


def _set(setting: str) -> str:
    key, _, content = setting.partition("=")
    items = next(csv.reader([content], skipinitialspace=True)) if key in _LISTS else []
    return f"set {identifier(key)} to {', '.join(map(literal, items or [content]))}"


def verifier(password: str, iterations: int) -> str:
    """A SCRAM verifier (RFC 5803), so that no password reaches a server's statement log."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, iterations)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server = hmac.digest(salted, b"Server Key", "sha256")
    encoded = [base64.b64encode(part).decode() for part in (salt, stored, server)]
    return "SCRAM-SHA-256${}:{}${}:{}".format(iterations, *encoded)
