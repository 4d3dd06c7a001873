"""Turn an empty database into a template, on any server."""

import re
from collections.abc import Callable
from typing import Any

from hermetic.config import DatabaseConfig
from hermetic.errors import HermeticError
from hermetic.postgres import dials, guard
from hermetic.postgres.address import Address
from hermetic.postgres.cluster import Cluster, Traits
from hermetic.postgres.connection import Connection, Rejected, identifier

_FIRST_USER_OID = 16384
_BAD_LOCALE = ("22023", "XX000")

# What migrations made, outside extensions. Indexes and owned sequences follow their table.
_OBJECTS = f"""
    select r.rolname, r.rolsuper, case o.tableoid
        when 'pg_proc'::regclass then 'routine' else i.type end, i.identity
    from (
        select tableoid, oid, nspowner as owner from pg_namespace
        union all
        select tableoid, oid, relowner from pg_class
        where relkind in ('r', 'p', 'v', 'm', 'S', 'f')
        union all
        select tableoid, oid, typowner from pg_type where typtype in ('d', 'e', 'r')
           or typrelid in (select oid from pg_class where relkind = 'c')
        union all
        select tableoid, oid, proowner from pg_proc where not prosecdef
    ) o
    join pg_roles r on r.oid = o.owner, pg_identify_object(o.tableoid, o.oid, 0) i
    where o.oid >= {_FIRST_USER_OID} and coalesce(i.schema, i.name) !~ '^(pg_|information_schema$)'
      and not exists (
        select from pg_depend d
        where (d.classid, d.objid, d.objsubid) = (o.tableoid, o.oid, 0)
          and (d.deptype in ('e', 'i') or d.deptype = 'a' and i.type = 'sequence')
    )
"""

# Dumps give these away too, but they are no sign that a migration has run.
_OTHER_OBJECTS = """
    select rolname, rolsuper, 'schema', 'public'
    from pg_namespace join pg_roles r on r.oid = nspowner where nspname = 'public'
    union all
    select rolname, rolsuper, 'large object', l.oid::text
    from pg_largeobject_metadata l join pg_roles r on r.oid = lomowner
"""

# Only a superuser may own these, and a dump that says otherwise does not load.
_SUPERUSERS_OBJECTS = """
    select format('event trigger %I', evtname) from pg_event_trigger
    union all
    select format('foreign data wrapper %I', fdwname) from pg_foreign_data_wrapper
    union all
    select format('publication %I', pubname) from pg_publication where puballtables
"""


def build(
    cluster: Cluster,
    database: DatabaseConfig,
    owner: Address,
    dial_and_seed: tuple[int, int],
    migrate: Callable[[], dict[str, Any]],
    finish: Callable[[Address], None],
) -> dict[str, Any]:
    """Create and migrate `owner.name`, close it to connections, and return its manifest.

    Where we are a superuser, the owner is a new role, and a superuser only while it migrates:
    that lets migrations create extensions, and keeps row security in force for the tests.
    """
    admin = cluster.connection.address.at(owner.name)
    if cluster.superuser:
        cluster.create_role(owner.user, owner.password, "superuser createdb createrole replication")
    _create(cluster, database, owner)
    if cluster.superuser:
        with Connection(admin) as connection:
            furnish(connection, owner.user, *dial_and_seed)
    manifest = migrate()
    with Connection(admin) as connection:
        objects = connection.rows(_OBJECTS)
        migration = database.migrate
        if migration and migration.kind not in ("sql", "django") and not objects:
            raise HermeticError(
                "X_MIGRATION_FAILED",
                "the migrations ran, but created nothing in the test database: they went "
                "elsewhere, such as to SQLite",
                'hand them the address under [tool.hermetic.env], as THEIR_VARIABLE = "{db.url}"',
            )
        if cluster.superuser:
            cluster.alter_role(owner.user, "nosuperuser nologin password null")
            _gather_ownership(connection, objects + connection.rows(_OTHER_OBJECTS), owner.user)
            guard.install_token(connection)
    finish(admin)
    cluster.close_to_connections(owner.name)
    return manifest


def _create(cluster: Cluster, database: DatabaseConfig, owner: Address) -> None:
    collation = database.collation or ""
    invalid = HermeticError(
        "X_CONFIG_INVALID",
        f'{database.table} collation is "{collation}", which this Postgres does not know',
        'give an ICU locale, as in collation = "en-US"',
    )
    # ICU takes a language that it has never heard of, and sorts by its default rules.
    language = re.split(r"[-_@.]", collation.lower())[0]
    known = "select from pg_collation where collname = $1 || '-x-icu'"
    if collation and not cluster.connection.rows(known, language):
        raise invalid
    settings = () if owner.private else ((None, "TimeZone=UTC"),)
    try:
        cluster.create(owner.name, Traits(owner.user, settings), database.collation)
    except Rejected as error:
        if collation and error.sqlstate in _BAD_LOCALE:
            raise invalid from None
        raise


def furnish(connection: Connection, owner: str, dial: int, draws: int) -> None:
    """What an empty database needs before anything is loaded into it."""
    guard.install_token(connection)
    dials.install(connection)
    dials.set_both(connection, dial, draws)
    # Postgres 15 gives the database's owner this schema. Do the same on 14.
    if connection.value("select current_setting('server_version_num')::int < 150000"):
        connection.rows(f"alter schema public owner to {identifier(owner)}")


def _gather_ownership(connection: Connection, objects: list[list[Any]], owner: str) -> None:
    """Dumps hand everything to `postgres`, and migrations to roles of their own."""
    others = set()
    for role, superuser, kind, identity in objects:
        if role in (owner, "pg_database_owner"):
            continue
        if superuser:
            connection.rows(f"alter {kind} {identity} owner to {identifier(owner)}")
        else:
            others.add(role)
    for role in others:
        connection.rows(f"grant {identifier(role)} to {identifier(owner)}")
    for name in connection.column(_SUPERUSERS_OBJECTS):
        connection.rows(f"alter {name} owner to current_user")
