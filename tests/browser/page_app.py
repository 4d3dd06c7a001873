"""A small Starlette app for the browser to visit."""

import asyncio
import os
import time
from email.utils import formatdate

import psycopg
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute

SCRIPTS = {
    "worker.js": "const born = Date.now(); onmessage = () => postMessage([born, Date.now()]);",
    "strict.js": "\ufeff/* first */ 'use strict'; postMessage((function () { return !this; })());",
    "sw.js": "onmessage = (event) => event.source.postMessage(Date.now());"
    "onfetch = (event) => event.respondWith("
    "fetch(event.request).catch(() => new Response('from the worker')));",
    "module.js": "// one\nimport {born} from './born.js'; postMessage(born);",
    "born.js": "export const born = Date.now();",
    "first.js": "import('/js/second.js');".ljust(100),
    "second.js": "// nothing".ljust(1000),
}
START = "<!doctype html><html lang=en><meta charset=utf-8><title>Notes</title><main><h1>Notes</h1>"
FORM = """<form method=post action=/notes><label>Text <input name=text></label>
<label>Password <input name=word type=password></label><button>Add</button></form>"""


def sql(statement, *values):
    with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        return connection.execute(statement, values).fetchall()


def home(request):
    notes = "".join(f"<p>{text}</p>" for (text,) in sql("select text from notes"))
    build = os.environ["HERMETIC_BUILD_ID"]
    return HTMLResponse(f"{START}<p id=build>{build}</p>{notes}{FORM}")


async def add(request):
    sql("insert into notes values (%s) returning 1", (await request.form())["text"])
    return RedirectResponse("/", 303)


def echo(request):
    return Response(request.headers.get(request.path_params["header"], "none"))


def remember(request):
    end = formatdate(time.time() + 3600, usegmt=True)
    return Response("set", headers={"Set-Cookie": f"kept=remembered-value; Expires={end}"})


def script(request):
    text = SCRIPTS[request.path_params["name"]]
    headers = {"Service-Worker-Allowed": "/"}
    if "chunked" in request.query_params:
        return StreamingResponse([text[:9], text[9:]], media_type="text/javascript")
    return Response(text, media_type="text/javascript", headers=headers)


def scripted(request):
    scripts = '<script>"é"</script><script type=application/json>{}</script>'
    return HTMLResponse(f"{START}{scripts}<script src=/js/first.js></script>")


def streamed(request):
    async def parts():
        yield f"{START}<p>the start</p>"
        while not sql("select from notes"):
            await asyncio.sleep(0.02)
        yield "<p>the end</p>"

    return StreamingResponse(parts(), media_type="text/html")


def slow(request):
    sql("insert into notes values ('begun') returning 1")
    time.sleep(0.5)
    sql("insert into notes values ('late') returning 1")
    return Response()


async def greet(socket):
    await socket.accept()
    await socket.send_text(socket.headers.get("authorization", "none"))
    await socket.receive()


app = Starlette(
    routes=[
        Route("/", home),
        Route("/notes", add, methods=["POST"]),
        Route("/echo/{header}", echo),
        Route("/away", lambda request: RedirectResponse(request.query_params["to"])),
        Route("/remember", remember),
        Route("/js/{name}", script),
        Route("/scripted", scripted),
        Route("/streamed", streamed),
        Route("/slow", slow),
        WebSocketRoute("/socket", greet),
    ]
)
