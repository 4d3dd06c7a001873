"""Budget stores, right and wrong. The tests beside this copy it into a project."""

import os
import threading

import psycopg
import redis
import redis.asyncio

from hermetic.conformance import budgets

READ = "select coalesce(sum(spent), 0) from budgets where key = %s"
ADD = (
    "insert into budgets values (%s, %s) on conflict (key) do update set spent = budgets.spent + %s"
)
OPEN = "insert into budgets values (%s, 0) on conflict do nothing"
GUARDED = "update budgets set spent = spent + %s where key = %s and spent + %s <= %s returning 1"
SCRIPT = """
if tonumber(redis.call('get', KEYS[1]) or 0) + ARGV[1] > tonumber(ARGV[2]) then return 0 end
return redis.call('incrby', KEYS[1], ARGV[1])
"""


def sql(query, *params):
    with psycopg.connect(autocommit=True) as connection:
        cursor = connection.execute(query, params)
        return cursor.description and (cursor.fetchone() or [None])[0]


def on_postgres(take, reset="delete from budgets where key = %s"):
    return budgets.Subject(
        take,
        lambda key: sql(READ, key),
        lambda key, amount: sql(ADD, key, amount, amount),
        lambda key: sql(reset, key),
    )


def locking(key, amount, limit):
    with psycopg.connect() as connection:
        connection.execute(OPEN, [key])
        return connection.execute(GUARDED, [amount, key, amount, limit]).fetchone()


def reading_first(key, amount, limit):
    with psycopg.connect() as connection:
        if connection.execute(READ, [key]).fetchone()[0] + amount > limit:
            return False
        return connection.execute(ADD, [key, amount, amount])


async def reading_first_async(key, amount, limit):
    async with await psycopg.AsyncConnection.connect(autocommit=True) as connection:
        await connection.execute(OPEN, [key])
        [spent] = await (await connection.execute(READ, [key])).fetchone()
        return spent + amount <= limit and await connection.execute(ADD, [key, amount, amount])


def on_redis(take):
    def subject():
        with redis.Redis.from_url(os.environ["REDIS_URL"]) as client:
            yield budgets.Subject(
                lambda *given: take(client, *given),
                lambda key: int(client.get(key) or 0),
                client.incrby,
                client.delete,
            )

    return subject


def on_async_redis(take):
    async def subject():
        async with redis.asyncio.Redis.from_url(os.environ["REDIS_URL"]) as client:

            async def spent(key):
                return int(await client.get(key) or 0)

            yield budgets.Subject(
                lambda *given: take(client, *given), spent, client.incrby, client.delete
            )

    return subject


def scripted(client, key, amount, limit):
    return client.eval(SCRIPT, 1, key, amount, limit)


def getting_first(client, key, amount, limit):
    return int(client.get(key) or 0) + amount <= limit and client.incrby(key, amount)


async def getting_first_async(client, key, amount, limit):
    return int(await client.get(key) or 0) + amount <= limit and await client.incrby(key, amount)


def in_memory(charges_refusals=False, clears_all=False, refunds=True, **more):
    spent, lock = {}, threading.Lock()

    def add(key, amount):
        spent[key] = spent.get(key, 0) + (amount if refunds else abs(amount))

    def take(key, amount, limit):
        with lock:
            fits = spent.get(key, 0) + amount <= limit
            spent[key] = spent.get(key, 0) + amount * (fits or charges_refusals)
            return fits

    def reset(key):
        for each in [k for k in spent if k == key or (clears_all and k.startswith(key))]:
            del spent[each]

    return budgets.Subject(
        take, lambda key: spent.get(key, 0), **{"add": add, "reset": reset} | more
    )


async def failing(key, amount, limit):
    if not key.endswith("first"):
        raise ConnectionError("the pool is empty")
    return True


TestRight = budgets.suite.against(
    postgres=lambda: on_postgres(locking),
    redis=on_redis(scripted),
    async_redis=on_async_redis(scripted),
)
TestRacy = budgets.suite.against(
    postgres=lambda: on_postgres(reading_first),
    async_postgres=lambda: on_postgres(reading_first_async),
    redis=on_redis(getting_first),
    async_redis=on_async_redis(getting_first_async),
)
TestWrong = budgets.suite.against(
    charges=lambda: in_memory(charges_refusals=True),
    clears=lambda: in_memory(clears_all=True),
    keeps=lambda: in_memory(refunds=False),
    bare=lambda: in_memory(add=None, reset=None, weighted=False),
    raises=lambda: budgets.Subject(failing, lambda key: 0),
)
