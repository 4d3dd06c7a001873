import asyncio
import os

from asgiref.sync import async_to_sync
from django.conf import settings

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["chat.test"],
    SECRET_KEY="a",
    INSTALLED_APPS=[f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")],
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware"],
    CHANNEL_LAYERS={"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}},
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    },
)

from channels.auth import AuthMiddlewareStack  # noqa: E402
from channels.generic.websocket import JsonWebsocketConsumer  # noqa: E402
from channels.layers import get_channel_layer  # noqa: E402
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from channels.security.websocket import AllowedHostsOriginValidator  # noqa: E402
from django.core.asgi import get_asgi_application  # noqa: E402
from django.db import connection  # noqa: E402
from django.http import HttpResponse, StreamingHttpResponse  # noqa: E402
from django.urls import path  # noqa: E402


def notes():
    with connection.cursor() as cursor:
        cursor.execute("select id from notes order by id")
        return [{"id": number} for (number,) in cursor]


class Notes(JsonWebsocketConsumer):
    groups = ("notes",)

    def connect(self):
        self.accept()
        self.changed(None)

    def changed(self, event):
        self.send_json(notes())


class Mine(JsonWebsocketConsumer):
    def connect(self):
        if self.scope["user"].is_anonymous:
            return self.close()
        self.accept()
        self.send_json([{"id": self.scope["user"].username}])


def write(request):
    with connection.cursor() as cursor:
        cursor.execute("insert into notes (org) values (1)")
    async_to_sync(get_channel_layer().group_send)("notes", {"type": "changed"})
    return HttpResponse()


async def stream(request):
    async def events():
        yield "data: []\n\n"
        while True:
            await asyncio.sleep(1)
            yield ": still here\n\n"

    return StreamingHttpResponse(events(), content_type="text/event-stream")


urlpatterns = [path("write", write), path("stream", stream), path("crash", lambda _: 1 / 0)]
mine = path("mine", AuthMiddlewareStack(Mine.as_asgi()))
sockets = AllowedHostsOriginValidator(URLRouter([path("notes", Notes.as_asgi()), mine]))
application = ProtocolTypeRouter({"http": get_asgi_application(), "websocket": sockets})
