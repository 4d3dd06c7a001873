import flask
import jinja2
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.templating import Jinja2Templates

starlette = FastAPI()
pages = Jinja2Templates("pages", context_processors=[lambda request: {"year": 2030}])
pages.env.filters["shout"] = str.upper


@starlette.middleware("http")
async def identify(request, call_next):
    if request.url.path == "/locked":
        return RedirectResponse("/login")
    request.state.who = request.headers.get("x-who", "guest")
    return await call_next(request)


@starlette.get("/notes/{number}")
def note(request: Request, number: int):
    return pages.TemplateResponse(request, "note.html", {"number": number})


@starlette.get("/awaited")
async def awaited():
    await later.get_template("part.html").render_async(name="for a mail")
    return HTMLResponse(await later.get_template("whole.html").render_async(name="Ada"))


def create_flask():
    app = flask.Flask(__name__)
    app.context_processor(lambda: {"year": 2031})

    @app.before_request
    def identify():
        flask.g.who = "guest"
        if flask.request.path == "/locked":
            flask.abort(401)

    @app.get("/")
    def home():
        return flask.stream_template("home.html", name="streamed")

    return app


mails = jinja2.Environment(loader=jinja2.DictLoader({"mail.html": "<p>Dear {{ name }}"}))
PARTS = {"whole.html": "Dear {% include 'part.html' %}", "part.html": "{{ name }}"}
later = jinja2.Environment(loader=jinja2.DictLoader(PARTS), enable_async=True)
unlisted = jinja2.Environment(loader=jinja2.FunctionLoader(lambda name: None))
