"""`subscribe`, beside Starlette's TestClient and Channels' WebsocketCommunicator."""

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
import asyncio, json, statistics, sys, time, types

def race(cases):
    figures = {}
    for case, (turns, *clients) in cases.items():
        times = [[], []]
        for _ in range(turns):
            for client, taken in zip(clients, times):
                began = time.perf_counter()
                client()
                taken.append((time.perf_counter() - began) * 1e6)
        figures[case] = list(map(statistics.median, times))
    open("figures.json", "w").write(json.dumps(figures))

def echo(send, receive):
    send("a")
    assert receive() == "a"

def whole(subscribe):
    with subscribe.websocket("/echo") as feed:
        echo(feed.send, feed.receive)

def nothing(feed):
    feed.send("hush")
    assert "hush" not in feed.messages
"""
APPS = {
    "Starlette's TestClient": """
from starlette.applications import Starlette
from starlette.routing import WebSocketRoute
from starlette.testclient import TestClient

async def view(socket):
    await socket.accept()
    async for text in socket.iter_text():
        await socket.send_text(text)

app = Starlette(routes=[WebSocketRoute("/echo", view)])

def test_race(subscribe):
    def theirs():
        with client.websocket_connect("/echo") as socket:
            echo(socket.send_text, socket.receive_text)

    with TestClient(app) as client, client.websocket_connect("/echo") as socket:
        feed = subscribe.websocket("/echo")
        race({
            "a round trip": (
                500,
                lambda: echo(feed.send, feed.receive),
                lambda: echo(socket.send_text, socket.receive_text),
            ),
            "connect, a round trip and close": (50, lambda: whole(subscribe), theirs),
        })
""",
    "Channels' WebsocketCommunicator": """
from django.conf import settings
settings.configure()
# channels.testing imports daphne for its live server, which is not used here.
sys.modules["channels.testing.live"] = types.SimpleNamespace(ChannelsLiveServerTestCase=None)
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import ProtocolTypeRouter
from channels.testing import WebsocketCommunicator

class Echo(AsyncWebsocketConsumer):
    async def receive(self, text_data):
        if text_data != "hush":
            await self.send(text_data)

app = ProtocolTypeRouter({"websocket": Echo.as_asgi()})

async def connect():
    await (socket := WebsocketCommunicator(app, "/echo")).connect()
    return socket

async def trip(socket):
    await socket.send_to("a")
    assert await socket.receive_from() == "a"

async def theirs():
    await trip(socket := await connect())
    await socket.disconnect()

async def silence(socket):
    await socket.send_to("hush")
    assert await socket.receive_nothing()

def test_race(subscribe):
    with asyncio.Runner() as runner:
        run = runner.get_loop().run_until_complete
        feed, socket = subscribe.websocket("/echo"), run(connect())
        race({
            "a round trip": (500, lambda: echo(feed.send, feed.receive), lambda: run(trip(socket))),
            "connect, a round trip and close": (50, lambda: whole(subscribe), lambda: run(theirs())),
            "showing that nothing comes": (10, lambda: nothing(feed), lambda: run(silence(socket))),
        })
        run(socket.disconnect())
""",
}


def main():
    for peer, source in APPS.items():
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (root / "pyproject.toml").write_text(
                '[tool.hermetic]\napp = "test_race:app"\ndeadline = 0\n[tool.hermetic.database]\n'
            )
            (root / "test_race.py").write_text(RACE + source)
            command = [sys.executable, "-m", "pytest", "-q", "-p", "hermetic"]
            variables = Outside(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
            subprocess.run(command, cwd=root, env=variables, check=True, stdout=subprocess.DEVNULL)
            for case, (ours, theirs) in json.loads((root / "figures.json").read_text()).items():
                report(f"{case}, through subscribe", ours, "us")
                report(f"  {peer} over ours", theirs / ours, "x", "at least 2")
