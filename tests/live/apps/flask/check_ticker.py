import os

import pytest
import redis
import ticker

import hermetic
from hermetic.live import rest


@pytest.fixture(autouse=True)
def anew():
    ticker.rows.clear()
    ticker.ended.clear()


def test_a_thread_that_polls(subscribe):
    with subscribe.events("/poll") as feed:
        ticker.rows.append({"id": 1})
        assert [patch.row for patch in feed.patches()] == [{"id": 1}]
    assert len(ticker.ended) == 1


def test_a_thread_that_waits_on_a_queue_ends_once_it_is_left(subscribe):
    with subscribe.events("/queue") as feed:
        ticker.handed.put({"id": 1})
        assert feed.rows() == [{"id": 1}]
    assert len(ticker.ended) == 1
    ticker.handed.put({"id": 2})
    assert subscribe.events("/queue").rows() == [{"id": 2}]


def test_through_redis(subscribe):
    feed = subscribe.events("/news")
    with redis.from_url(os.environ["REDIS_URL"]) as client:
        for number in range(20):
            client.publish("news", f'{{"id": {number}}}')
            assert len(feed.rows()) == number + 1


def test_a_stream_that_ends(subscribe):
    feed = subscribe.events("/brief")
    assert (feed.rows(), feed.state) == ([{"id": 1}], "closed")


def test_a_stream_that_crashes(subscribe):
    with pytest.raises(ZeroDivisionError):
        subscribe.events("/crash")


def test_a_websocket_needs_asgi(subscribe):
    with pytest.raises(hermetic.HermeticError, match="needs an ASGI app"):
        subscribe.websocket("/poll")


def test_a_channel_needs_a_database(subscribe):
    with pytest.raises(hermetic.HermeticError, match=r"tool\.hermetic\.database\]"):
        subscribe.channel("notes")


def test_where_the_kernel_does_not_tell(request, monkeypatch):
    monkeypatch.setattr(rest, "HAS_PROC", False)
    feed = request.getfixturevalue("subscribe").events("/poll")
    ticker.rows.append({"id": 1})
    assert feed.rows() == [{"id": 1}]
