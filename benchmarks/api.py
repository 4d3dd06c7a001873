"""One small request through `api`, beside Starlette's, Django's and Flask's own test clients."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from workload import report

from hermetic.children import Outside

# The clients take turns, on the same app and under the same sandbox.
RACE = """
import io, json, statistics, time

def race(ours, theirs, path, wsgi=None):
    figures = {}
    for case, send in {"GET": lambda c: c.get(path), "POST": post}.items():
        times = {client: [] for client in (ours, theirs, wsgi and Bare(wsgi)) if client}
        for _ in range(30):
            for client, taken in times.items():
                began = time.perf_counter()
                for _ in range(20):
                    assert send(client).status_code == 200
                taken.append((time.perf_counter() - began) / 20 * 1e6)
        figures[case] = [statistics.median(taken) for taken in times.values()]
    open("figures.json", "w").write(json.dumps(figures))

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

def test_race(api):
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

def test_race(api):
    race(api, Client(), "/ping", app)
""",
    "Flask's test client": """
from flask import Flask

app = Flask(__name__)
app.route("/ping", methods=["GET", "POST"])(lambda: {"ok": True})

def test_race(api):
    race(api, app.test_client(), "/ping", app)
""",
}


def main():
    for peer, source in APPS.items():
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (root / "pyproject.toml").write_text(
                '[tool.hermetic]\napp = "test_race:app"\ndeadline = 0\n'
            )
            (root / "test_race.py").write_text(RACE + source)
            command = [sys.executable, "-m", "pytest", "-q", "-p", "hermetic"]
            variables = Outside(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
            subprocess.run(command, cwd=root, env=variables, check=True, stdout=subprocess.DEVNULL)
            for case, (ours, theirs, *bare) in json.loads(
                (root / "figures.json").read_text()
            ).items():
                report(f"a {case} through api", ours, "us")
                report(f"  {peer} over ours", theirs / ours, "x", "at least 2")
                for own in bare:
                    report("    with no client at all, which is the most", theirs / own, "x")
                    report("    beyond the app's own work", (theirs - own) / (ours - own), "x")
