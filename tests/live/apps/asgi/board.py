"""Pushes notes in each of the ways that apps do. With ?leak=1 it forgets whose they are."""

import asyncio
import json
import os
import time
from contextlib import asynccontextmanager, suppress

import asyncpg
import psycopg
from psycopg.rows import dict_row
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route, WebSocketRoute

bells, goodbyes = set(), []


def ring(*_):
    for bell in bells:
        bell.set()


@asynccontextmanager
async def lifespan(app):
    listener = await asyncpg.connect(os.environ["DATABASE_URL"])
    await listener.add_listener("notes", ring)
    yield
    await listener.close()


def notes(client, after):
    way = client.query_params.get("way")
    with psycopg.connect(row_factory=dict_row) as connection:
        if after and way == "slow query":
            connection.execute("select pg_sleep(0.08)")
        if after and way == "slow thread":
            time.sleep(0.5)
            sum(range(1_000_000))
        query = "select * from notes where id > %s and (org = %s or %s) order by id"
        leak = "leak" in client.query_params
        return connection.execute(query, [after, client.headers["x-org"], leak]).fetchall()


async def follow(client, after):
    way = client.query_params.get("way")
    bells.add(bell := asyncio.Event())
    try:
        if after is None:
            rows = await run_in_threadpool(notes, client, 0)
            after = rows[-1]["id"] if rows else 0
            yield {"rows": rows, "lsn": after}
        while True:
            for row in await run_in_threadpool(notes, client, after):
                after = row["id"]
                yield {"op": "insert", "row": row, "lsn": after}
            if way == "poll":
                await asyncio.sleep(5)
            elif way == "timeout":
                with suppress(TimeoutError):
                    await asyncio.wait_for(asyncio.Event().wait(), 1.5)
            else:
                await bell.wait()
                bell.clear()
                await asyncio.sleep(0.3 if way == "debounce" else 0)
    finally:
        bells.remove(bell)


async def socket(ws):
    if "x-org" not in ws.headers:
        return await ws.close(4401)
    await ws.accept()
    after = ws.query_params.get("after")
    if "hello" in ws.query_params:
        after = (await ws.receive_json())["after"]

    async def push():
        async for message in follow(ws, after and int(after)):
            await ws.send_json(message)

    pushing = asyncio.create_task(push())
    goodbyes.append((await ws.receive())["code"])
    pushing.cancel()


async def events(request):
    if "x-org" not in request.headers:
        return PlainTextResponse("no", 401)
    after = request.headers.get("last-event-id")

    async def stream():
        async for message in follow(request, after and int(after)):
            yield f"id: {message.pop('lsn')}\ndata: {json.dumps(message)}\n\n"

    return StreamingResponse(stream(), media_type="text/event-stream")


async def echo(ws):
    await ws.accept(*ws.scope["subprotocols"][:1])
    while (message := await ws.receive())["type"] == "websocket.receive":
        if message.get("text") == "bye":
            return await ws.close(4000)
        if message.get("text") == "crash":
            raise ZeroDivisionError
        await ws.send(message | {"type": "websocket.send"})


async def ticks(ws):
    await ws.accept()
    await ws.receive()
    try:
        for number in range(10**9):
            await asyncio.sleep(1)
            await ws.send_json({"id": number})
    finally:
        goodbyes.append("cancelled")


async def denied(ws):
    await ws.send_denial_response(PlainTextResponse("no", 429))


async def silent(ws):
    await asyncio.Event().wait()


async def rung(request):
    bells.add(bell := asyncio.Event())
    try:
        await run_in_threadpool(write, request)
        await asyncio.wait_for(bell.wait(), 5)
    finally:
        bells.remove(bell)
    return PlainTextResponse("rung")


def write(request):
    with psycopg.connect() as connection:
        connection.execute("insert into notes (org) values (1)")
    return PlainTextResponse("ok")


sockets = (socket, echo, ticks, denied, silent)
app = Starlette(
    routes=[Route("/events", events), Route("/write", write), Route("/rung", rung)]
    + [WebSocketRoute(f"/{view.__name__}", view) for view in sockets],
    lifespan=lifespan,
)
