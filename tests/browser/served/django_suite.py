import pytest
from asgiref.sync import async_to_sync
from calls import fetch, get
from channels.layers import get_channel_layer
from django.test import override_settings
from websockets.sync.client import connect


@pytest.mark.parametrize("turn", range(2))
def test_caches_and_sessions_start_afresh(deploy, turn):
    assert [get(deploy.url, "/count") for _ in range(2)] == [1, 2]
    assert get(deploy.url, "/session")[1] != "77MB"


def test_static_files(deploy):
    assert fetch(deploy.url, get(deploy.url, "/asset")).body == b"p { color: red }"


def test_mail(deploy, mail):
    mail.fail_once()
    assert [get(deploy.url, "/mail") for _ in range(2)] == [0, 1]
    [sent] = mail.outbox
    assert (sent.to, sent.text.strip()) == (["ann@example.com"], ".\nHi")


def test_a_task_and_its_result(deploy, jobs):
    task = get(deploy.url, "/enqueue")
    assert [execution.result for execution in jobs.drain()] == [42]
    assert get(deploy.url, f"/result?task={task}") == 42


def test_overridden_settings(deploy):
    with override_settings(COLOUR="blue", ALLOWED_HOSTS=[], LOCAL=lambda: None):
        assert get(deploy.url, "/colour") == "blue"
    assert get(deploy.url, "/colour") == "red"


def test_the_layer_reaches_the_apps_sockets(deploy):
    layer = get_channel_layer()
    with connect(f"ws{deploy.url[4:]}/") as socket:
        socket.send("who am I?")
        async_to_sync(layer.send)(socket.recv(), {"type": "item", "text": "to one"})
        async_to_sync(layer.group_send)("news", {"type": "item", "text": "to all"})
        assert [socket.recv(), socket.recv()] == ["to one", "to all"]


def test_an_error(deploy):
    assert fetch(deploy.url, "/boom").status == 500
    [error] = deploy.errors()
    assert "django_app.py" in error.at
