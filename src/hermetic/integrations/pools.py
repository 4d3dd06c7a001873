"""Make connection pools replace the connections that they opened under an earlier schema.

Nothing is patched until a schema is first restored. Each pool then replaces its connections at
its next checkout, on its own thread or event loop.
"""

import sys
from functools import wraps
from typing import Any

from hermetic.hooks import around

_ATTRIBUTE = "_hermetic_generation"

_generation = 0
_patched: set[str] = set()


def expire() -> None:
    global _generation
    _generation += 1
    for name, patch in _LIBRARIES.items():
        if name in sys.modules and name not in _patched:
            _patched.add(name)
            patch(sys.modules[name])


def _sqlalchemy(sqlalchemy: Any) -> None:
    def connected(_: object, record: Any) -> None:
        record.info[_ATTRIBUTE] = _generation

    def checked_out(_: object, record: Any, proxy: object) -> None:
        if record.info.get(_ATTRIBUTE) != _generation and _is_postgres(record.dbapi_connection):
            raise sqlalchemy.exc.DisconnectionError("hermetic restored the schema")

    sqlalchemy.event.listen(sqlalchemy.pool.Pool, "connect", connected)
    sqlalchemy.event.listen(sqlalchemy.pool.Pool, "checkout", checked_out, insert=True)


def _is_postgres(connection: object) -> bool:
    """An in-memory SQLite database would be lost with its connection."""
    names = " ".join(kind.__module__ for kind in type(connection).__mro__)
    return any(driver in names for driver in ("psycopg", "pg8000", "postgresql"))


def _newly_stale(pool: object) -> bool:
    stale = getattr(pool, _ATTRIBUTE, None) != _generation
    setattr(pool, _ATTRIBUTE, _generation)
    return stale


def _psycopg_pool(module: Any) -> None:
    getconn, getconn_async = module.ConnectionPool.getconn, module.AsyncConnectionPool.getconn
    # Before 3.3 there is no drain(), and check() replaces at least the dead connections.
    renew = "drain" if hasattr(module.ConnectionPool, "drain") else "check"

    @wraps(getconn)
    def renewed(pool: Any, *args: Any, **keywords: Any) -> Any:
        if _newly_stale(pool) and not pool.closed:
            getattr(pool, renew)()
        return getconn(pool, *args, **keywords)

    @wraps(getconn_async)
    async def renewed_async(pool: Any, *args: Any, **keywords: Any) -> Any:
        if _newly_stale(pool) and not pool.closed:
            await getattr(pool, renew)()
        return await getconn_async(pool, *args, **keywords)

    module.ConnectionPool.getconn, module.AsyncConnectionPool.getconn = renewed, renewed_async

    @around(module.base.BasePool, "__init__")
    def _(create: Any, pool: Any, *args: Any, **keywords: Any) -> None:
        create(pool, *args, **keywords)
        setattr(pool, _ATTRIBUTE, _generation)


def _psycopg2_pool(module: Any) -> None:
    getconn = module.AbstractConnectionPool._getconn

    def renewed(pool: Any, *args: Any, **keywords: Any) -> Any:
        if _newly_stale(pool):
            while pool._pool:
                pool._pool.pop().close()
        return getconn(pool, *args, **keywords)

    module.AbstractConnectionPool._getconn = module.SimpleConnectionPool.getconn = renewed


def _asyncpg(asyncpg: Any) -> None:
    acquire = asyncpg.pool.Pool._acquire

    async def renewed(pool: Any, *args: Any, **keywords: Any) -> Any:
        # expire_connections() would close each one politely, which a dead one cannot answer.
        seen = _asyncpg_pools.get(id(pool))
        if seen != _generation:
            _asyncpg_pools[id(pool)] = _generation
            for holder in pool._holders:
                if holder.is_connected() and holder.is_idle():
                    holder.terminate()
        return await acquire(pool, *args, **keywords)

    asyncpg.pool.Pool._acquire = renewed


# By id, since these pools take neither attributes nor weak references. A pool that inherits an id
# was opened after the generation noted for it, so nothing stale is missed.
_asyncpg_pools: dict[int, int] = {}

_LIBRARIES = {
    "sqlalchemy": _sqlalchemy,
    "psycopg_pool": _psycopg_pool,
    "psycopg2.pool": _psycopg2_pool,
    "asyncpg": _asyncpg,
}
