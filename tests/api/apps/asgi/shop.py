import asyncio
import itertools
import smtplib
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import psycopg
from fastapi import APIRouter, BackgroundTasks, FastAPI, Form, Header, HTTPException, UploadFile
from fastapi import Request as Incoming
from pydantic import BaseModel, Field
from starlette.applications import Starlette
from starlette.endpoints import HTTPEndpoint
from starlette.middleware.gzip import GZipMiddleware
from starlette.middleware.httpsredirect import HTTPSRedirectMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse, RedirectResponse, StreamingResponse
from starlette.routing import Mount, Route

import hermetic

tasks = set()


def sql(query, *params):
    with psycopg.connect(autocommit=True) as connection:
        cursor = connection.execute(query, params)
        return cursor.fetchall() if cursor.description else None


@asynccontextmanager
async def lifespan(app):
    with Path("lifespan.log").open("a", buffering=1) as log:
        log.write("start\n")
        sql("insert into users (name) values ('from the lifespan')")
        tasks.add(asyncio.create_task(asyncio.Event().wait()))
        yield {"loop": asyncio.get_running_loop()}
        log.write("end\n")


app = FastAPI(lifespan=lifespan, servers=[{"url": "https://shop.test/behind/a/proxy"}])
app.add_middleware(HTTPSRedirectMiddleware)
app.add_middleware(GZipMiddleware, minimum_size=5000)
app.add_middleware(TrustedHostMiddleware, allowed_hosts=["*.shop.test"])
router = APIRouter(prefix="/notes")


class Note(BaseModel):
    title: str = Field(pattern="^[a-z]{1,9}$")


@router.post("")
def add(note: Note, once: bool = False) -> Note:
    if not (once and sql("select 1 from notes where title = %s", note.title)):
        sql("insert into notes (title) values (%s)", note.title)
    return note


@router.get("/{number}")
def read(number: int, times: int = 1):
    for _ in range(times):
        sql("select title from notes where id = %s", number)


@router.delete("/{number}")
def remove(number: int, carelessly: bool = False):
    if carelessly:
        sql("delete from notes where id = %s", number)
    raise HTTPException(403)


app.include_router(router)


@app.api_route("/echo/{rest:path}", methods=["GET", "POST"], include_in_schema=False)
async def echo(request: Incoming, rest: str):
    return {
        "rest": rest,
        "method": request.method,
        "query": request.query_params.multi_items(),
        "headers": dict(request.headers),
        "cookies": request.cookies,
        "body": (await request.body()).decode(),
        "same_loop": request.state.loop is asyncio.get_running_loop(),
    }


@app.post("/upload")
async def upload(file: UploadFile, note: Annotated[str, Form()], x_tag: str = Header("")):
    return [file.filename, file.content_type, len(await file.read()), note, x_tag]


@app.post("/later")
async def later(background: BackgroundTasks):
    async def slowly():
        await asyncio.sleep(0.02)
        sql("insert into notes (title) values ('task')")

    background.add_task(sql, "insert into notes (title) values ('background')")
    tasks.add(asyncio.create_task(slowly()))


@app.post("/welcome")
def welcome():
    with smtplib.SMTP("mail.shop.test") as server:
        server.sendmail("us@shop.test", "ada@shop.test", "Subject: Welcome\n\nHello")


@app.post("/go")
def go(to: str, status: int = 303):
    response = RedirectResponse(to, status)
    response.set_cookie("brief", "1", max_age=60)
    response.set_cookie("narrow", "2", path="/echo/narrow")
    response.delete_cookie("old")
    return response


@app.get("/round")
def round_and_round():
    return RedirectResponse("/round")


@app.get("/crash")
def crash():
    return 1 / 0


@app.get("/stream")
async def stream(kind: str = "text/event-stream", pause: float = 0):
    async def events():
        for number in itertools.count():
            yield f"data: {number}\n\n"
            if pause:
                await asyncio.sleep(pause)

    return StreamingResponse(events(), media_type=kind)


class Thing(HTTPEndpoint):
    def put(self, request):
        return JSONResponse(request.path_params)


inner = FastAPI()
inner.get("/ping")(lambda: "pong")
app.mount("/v2", inner)
app.mount("/plain", Starlette(routes=[Mount("/in", routes=[Route("/{number:int}", Thing)])]))
wrapped = hermetic.QueryLoopASGI(app)


async def without_lifespan(scope, receive, send):
    assert scope["type"] == "http"
    if scope["path"] == "/cancelled":
        raise asyncio.CancelledError


@asynccontextmanager
async def failing(app):
    yield {"key": {}["missing"]}


unstartable = Starlette(lifespan=failing)
