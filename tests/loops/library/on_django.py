import asyncio
import os
import sys

import django
import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings

if os.environ.get("DRIVER") == "psycopg2":
    sys.modules["psycopg"] = None
settings.configure(
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    },
    INSTALLED_APPS=["shelf"],
    ROOT_URLCONF="shelf.views",
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="for tests",
)
django.setup()


@pytest.mark.parametrize("form", ["loop", "repaired"])
@pytest.mark.parametrize("kind", ["lazy", "key", "prefetch", "raw", "many"])
@pytest.mark.parametrize("way", ["sync", "async", "async_to_sync"])
def test_django(statements, way, kind, form):
    from django.db import connection, connections
    from shelf import views

    async def and_close(*arguments):
        rows = await views.loop_async(*arguments)
        await sync_to_async(connections.close_all)()
        return rows

    run = {
        "sync": views.loop,
        "async": lambda *arguments: asyncio.run(and_close(*arguments)),
        "async_to_sync": async_to_sync(views.loop_async),
    }[way]
    assert len(run(kind, form == "repaired")) == 6
    assert connection.Database.__name__ == os.environ.get("DRIVER", "psycopg")


@pytest.mark.parametrize("n", [1, 6])
@pytest.mark.parametrize("way", ["sync", "async"])
@pytest.mark.parametrize("client", ["Client", "AsyncClient"])
def test_django_requests(statements, client, way, n):
    from django import test

    async def get_async(url):
        return await test.AsyncClient().get(url)

    get = test.Client().get if client == "Client" else async_to_sync(get_async)
    for _ in range(5):
        assert get(f"/{way}/{n}").status_code == 200
    assert statements.count("tags") == 5 * n
