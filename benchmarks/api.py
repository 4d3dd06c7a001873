"""One small request through `api`, beside Starlette's, Django's and Flask's own test clients."""

from workload import figures, report

# The clients take turns, on the same app and under the same sandbox.
RACE = """
import io
from functools import partial
import timing

def twenty(send, client):
    for _ in range(20):
        assert send(client).status_code == 200

def race(ours, theirs, path, wsgi=None):
    clients = [client for client in (ours, theirs, wsgi and Bare(wsgi)) if client]
    for case, send in {"GET": lambda c: c.get(path), "POST": post}.items():
        times = timing.race([partial(twenty, send, client) for client in clients], 30)
        timing.record(case, [ms * 1000 / 20 for ms in times])

class Bare:
    status_code = 200

    def __init__(self, app):
        self.app = app

    def get(self, path, method="GET"):
        environ = {"REQUEST_METHOD": method, "PATH_INFO": path, "wsgi.input": io.BytesIO()}
        environ |= {"SERVER_NAME": "testserver", "SERVER_PORT": "80", "wsgi.url_scheme": "http"}
        list(body := self.app(environ, lambda *_: None))
        body.close()
        return self

    def post(self, path, json):
        return self.get(path, "POST")

def post(client):
    if type(client).__module__.startswith("django"):
        return client.post("/ping", {"a": 1}, content_type="application/json")
    return client.post("/ping", json={"a": 1})
"""
APPS = {
    "Starlette's TestClient": """
from fastapi import FastAPI
from starlette.testclient import TestClient

app = FastAPI()

@app.api_route("/ping", methods=["GET", "POST"])
async def ping():
    return {"ok": True}

def test_it(api):
    with TestClient(app) as theirs:
        race(api, theirs, "/ping")
""",
    "Django's Client": """
from django.conf import settings
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["testserver"], SECRET_KEY="a")
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from django.test import Client
from django.urls import path

app = get_wsgi_application()
urlpatterns = [path("ping", lambda request: JsonResponse({"ok": True}))]

def test_it(api):
    race(api, Client(), "/ping", app)
""",
    "Flask's test client": """
from flask import Flask

app = Flask(__name__)
app.route("/ping", methods=["GET", "POST"])(lambda: {"ok": True})

def test_it(api):
    race(api, app.test_client(), "/ping", app)
""",
}


def main():
    for peer, source in APPS.items():
        found = figures(RACE + source, '[tool.hermetic]\napp = "test_it:app"\n')
        for case, (ours, theirs, *bare) in found.items():
            report(f"a {case} through api", ours, "us")
            report(f"  {peer} over ours", theirs / ours, "x", "at least 2")
            for own in bare:
                report("    with no client at all, which is the most", theirs / own, "x")
                report("    beyond the app's own work", (theirs - own) / (ours - own), "x")
