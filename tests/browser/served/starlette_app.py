"""An ASGI app with a lifespan, a pool, sockets, streams, and requests that go wrong."""

import asyncio
import os
import random
import smtplib
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from urllib.request import urlopen

from psycopg_pool import ConnectionPool
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route, WebSocketRoute

pool = ConnectionPool(os.environ["DATABASE_URL"], min_size=1, max_size=2, open=False)
kept = [ThreadPoolExecutor(1)]


def note(body):
    with pool.connection() as connection:
        connection.execute("insert into notes (body) values (%s)", [body])


@asynccontextmanager
async def lifespan(app):
    if os.environ.get("BROKEN"):
        raise RuntimeError("no licence at postgresql://shop:hunter2hunter2@db/shop")
    with pool:
        note("started")
        if os.environ.get("LISTEN"):
            with pool.connection() as connection:
                connection.execute("listen notes")
        yield
        print("shut down")


def facts(request):
    import colorsys  # noqa: F401

    names = ("APP_URL", "HERMETIC_BUILD_ID", "FLAG")
    drawn = [str(uuid.uuid4()), random.random()]
    found = {"pid": os.getpid(), "now": datetime.now(UTC).isoformat(), "drawn": drawn}
    found["zone"] = time.strftime("%Z")
    return JSONResponse(found | {name: os.environ.get(name) for name in names})


def write(request):
    note("written")
    return JSONResponse(None)


def later(request):
    def slowly():
        time.sleep(0.1)
        note("later")

    return JSONResponse(None, background=BackgroundTask(slowly))


async def apart(request):
    async def task():
        await asyncio.sleep(0.15)
        note("task")

    kept.append(asyncio.create_task(task()))
    threading.Timer(float(request.query_params.get("after", 0.1)), note, ["thread"]).start()
    kept[0].submit(lambda: (time.sleep(0.05), note("pooled")))
    return JSONResponse(os.getpid())


async def nap(request):
    time.sleep(0.001)
    return JSONResponse(None)


def vendor(request):
    try:
        with urlopen("http://pay.test/charge") as answer:
            return JSONResponse(answer.read().decode())
    except OSError:
        return JSONResponse("swallowed")


def send(request):
    with smtplib.SMTP("smtp.example.com") as server:
        server.sendmail("shop@example.com", ["ann@example.com"], "Subject: Hello\r\n\r\nHi")
    return JSONResponse(None)


def boom(request):
    raise ValueError("planted")


async def echo(socket):
    await socket.accept()
    try:
        while True:
            await socket.send_text(await socket.receive_text())
    finally:
        note("socket closed")


async def events(request):
    async def lines():
        yield "data: first\n\n"
        await asyncio.Event().wait()

    return StreamingResponse(lines(), media_type="text/event-stream")


async def poll(request):
    note("polling")
    await asyncio.Event().wait()


def stuck(request):
    note("stuck")
    time.sleep(600)


def die(request):
    print("last words")
    os._exit(3)


def create():
    views = (facts, write, later, apart, nap, vendor, send, boom, events, poll, stuck, die)
    routes = [Route(f"/{view.__name__}", view) for view in views]
    return Starlette(routes=[*routes, WebSocketRoute("/echo", echo)], lifespan=lifespan)
