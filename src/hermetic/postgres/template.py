"""Turn an empty database into a template, on any server."""

from collections.abc import Callable
from typing import Any

from hermetic.errors import HermeticError
from hermetic.postgres import guard, migrate
from hermetic.postgres.address import Address
from hermetic.postgres.binaries import Binaries
from hermetic.postgres.cluster import Cluster, Traits
from hermetic.postgres.connection import Connection, identifier
from hermetic.postgres.recipe import Recipe

_FIRST_USER_OID = 16384

# What migrations made, outside extensions. Indexes and owned sequences follow their table.
_OBJECTS = f"""
    select o.owner, r.rolsuper, i.type, i.identity
    from (
        select tableoid, oid, nspowner as owner from pg_namespace
        union all
        select tableoid, oid, relowner from pg_class where relkind in ('r', 'p', 'v', 'm', 'S', 'f')
        union all
        select tableoid, oid, typowner from pg_type where typtype in ('d', 'e', 'r')
        union all
        select tableoid, oid, proowner from pg_proc where not prosecdef
    ) o
    join pg_roles r on r.oid = o.owner, pg_identify_object(o.tableoid, o.oid, 0) i
    where o.oid >= {_FIRST_USER_OID} and coalesce(i.schema, i.name) !~ '^pg_' and not exists (
        select from pg_depend d
        where (d.classid, d.objid) = (o.tableoid, o.oid)
          and (d.deptype in ('e', 'i') or d.deptype = 'a' and i.type = 'sequence')
    )
"""


def build(
    cluster: Cluster,
    recipe: Recipe,
    owner: Address,
    client: Callable[[], Binaries],
    finish: Callable[[Address], None],
) -> dict[str, Any]:
    """Create and migrate `owner.name`, close it to connections, and return its manifest.

    Where we are a superuser, the owner is a new role, and a superuser only while it migrates:
    that lets migrations create extensions, and keeps row security in force for the tests.
    """
    admin = cluster.connection.address.at(owner.name)
    if cluster.superuser:
        cluster.create_role(owner.user, owner.password, "superuser createdb createrole replication")
    cluster.create(owner.name, Traits(owner.user), recipe.database.collation)
    if cluster.superuser:
        with Connection(admin) as connection:
            furnish(connection, owner.user)
    manifest = migrate.run(recipe, owner, client, token=cluster.superuser)
    with Connection(admin) as connection:
        objects = connection.rows(_OBJECTS)
        migration = recipe.database.migrate
        if migration and migration.kind != "sql" and not objects:
            raise HermeticError(
                "X_MIGRATION_FAILED",
                "the migrations ran, but created nothing in the test database: they went "
                "elsewhere, such as to SQLite",
                'hand them the address under [tool.hermetic.env], as THEIR_VARIABLE = "{db.url}"',
            )
        if cluster.superuser:
            cluster.alter_role(owner.user, "nosuperuser nologin password null")
            _gather_ownership(connection, objects, owner.user)
            guard.install_token(connection)
    finish(admin)
    cluster.close_to_connections(owner.name)
    return manifest


def furnish(connection: Connection, owner: str) -> None:
    """What an empty database needs before anything is loaded into it."""
    guard.install_token(connection)
    # Postgres 15 gives the database's owner this schema. Do the same on 14.
    if connection.value("select current_setting('server_version_num')::int < 150000"):
        connection.rows(f"alter schema public owner to {identifier(owner)}")


def _gather_ownership(connection: Connection, objects: list[list[Any]], owner: str) -> None:
    """Dumps hand everything to `postgres`, and migrations to roles of their own."""
    ours = connection.value("select oid from pg_roles where rolname = $1", owner)
    others = set()
    for role, superuser, kind, identity in objects:
        if superuser:
            connection.rows(f"alter {kind} {identity} owner to {identifier(owner)}")
        elif role != ours:
            others.add(connection.value("select $1::oid::regrole::text", role))
    for role in others:
        connection.rows(f"grant {role} to {identifier(owner)}")
