"""Django's URLs, its task, and both of its apps."""

from importlib import import_module
from importlib.util import find_spec

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.cache import cache
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.mail import send_mail
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import JsonResponse
from django.templatetags.static import static
from django.urls import path

tasks = import_module("django.tasks" if find_spec("django.tasks") else "django_tasks")


@tasks.task
def double(number):
    return 2 * number


def session():
    with connection.cursor() as cursor:
        cursor.execute("select pg_backend_pid(), current_setting('work_mem')")
        found = cursor.fetchone()
        cursor.execute("set work_mem = '77MB'")
    return found


def count():
    cache.set("count", cache.get("count", 0) + 1)
    return cache.get("count")


VIEWS = {
    "count": count,
    "session": session,
    "asset": lambda: static("site.css"),
    "mail": lambda: send_mail("Hello", ".\nHi", "shop@example.com", ["ann@example.com"], True),
    "enqueue": lambda: double.using(priority=3).enqueue(21).id,
    "result": lambda task: double.get_result(task).return_value,
    "colour": lambda: settings.COLOUR,
    "save": lambda: default_storage.path(default_storage.save("a.txt", ContentFile(b"a"))),
    "boom": lambda: 1 / 0,
}


def view(request, name):
    return JsonResponse(VIEWS[name](**request.GET.dict()), safe=False)


class News(AsyncWebsocketConsumer):
    groups = ("news",)

    async def receive(self, text_data):
        await self.send(self.channel_name)

    async def item(self, event):
        await self.send(event["text"])


urlpatterns = [path("<name>", view)]
asgi = ProtocolTypeRouter({"http": get_asgi_application(), "websocket": News.as_asgi()})
wsgi = get_wsgi_application()
