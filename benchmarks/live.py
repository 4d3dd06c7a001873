"""`subscribe`, beside Starlette's TestClient and Channels' WebsocketCommunicator."""

from workload import figures, report

# The clients take turns, on the same app and under the same sandbox.
RACE = """
import asyncio, sys, types
import timing

def race(cases):
    for case, (turns, *clients) in cases.items():
        timing.record(case, timing.race(clients, turns))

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

def test_it(subscribe):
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

def test_it(subscribe):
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
        for case, (ours, theirs) in figures(
            RACE + source, '[tool.hermetic]\napp = "test_it:app"\n', sql=""
        ).items():
            report(f"{case}, through subscribe", ours * 1000, "us")
            report(f"  {peer} over ours", theirs / ours, "x", "at least 2")
