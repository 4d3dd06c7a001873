"""Put the journal into a database."""

from functools import cache
from pathlib import Path

from hermetic.cache import digest
from hermetic.postgres.address import Address
from hermetic.postgres.host import Finish

# The settings that decide a row's text. The journal's triggers carry them, and so does our session.
PINNED = {
    "search_path": "pg_catalog",
    "TimeZone": "UTC",
    "DateStyle": "ISO, MDY",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "lc_monetary": "C",
}
OWN_SESSION = {
    **PINNED,
    "hermetic_session.own": "on",
    "session_replication_role": "replica",
    "xmloption": "content",
    "array_nulls": "on",
    "synchronous_commit": "off",
    "plan_cache_mode": "force_generic_plan",
    "max_parallel_workers_per_gather": "0",
}


def qualified(sql: str) -> str:
    return sql.replace("hermetic.", "information_schema._hermetic_")


@cache
def _source() -> str:
    return "\n".join(path.read_text() for path in sorted(Path(__file__).parent.glob("sql/*.sql")))


def install(admin: Address) -> None:
    from hermetic.postgres.cluster import MARK
    from hermetic.postgres.connection import ADMIN_SETTINGS, Connection

    sql = _source().replace("{mark}", str(MARK)).replace("{pinned}", f"{{{','.join(PINNED)}}}")
    with Connection(admin, ADMIN_SETTINGS | OWN_SESSION) as connection:
        connection.rows(qualified(sql))


def finish(isolation: str) -> Finish:
    if isolation == "clone":
        return Finish(lambda admin: None, "clone")
    return Finish(install, digest(_source(), PINNED))
