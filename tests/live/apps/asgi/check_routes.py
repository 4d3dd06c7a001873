import board
import psycopg
import pytest

import hermetic


def raises(code, saying=""):
    return pytest.raises(hermetic.HermeticError, match=f"(?s)^{code}:.*{saying}")


@pytest.fixture
def write(db):
    return lambda org: db.value("insert into notes (org) values (%s) returning id", org)


@pytest.fixture
def ours(subscribe, write):
    write(1)
    return subscribe.as_(1)


def ids(rows):
    return [row.id for row in rows]


@pytest.mark.parametrize(
    "way", ["notify", "slow query", "slow thread", "debounce", "poll", "timeout"]
)
def test_a_leak_is_seen_whichever_way_it_goes(ours, write, way):
    sound = ours.websocket("/socket", params={"way": way})
    leaky = ours.websocket("/socket?leak=1", params={"way": way})
    theirs = write(2)
    assert [patch.row.id for patch in leaky.patches()] == [theirs]
    assert sound.patches() == []


def test_no_leak_is_missed_in_many_turns(ours, db, write):
    leaky = ours.events("/events?leak=1")
    for _ in range(15):
        theirs = write(2)
        assert leaky.lsn() == str(theirs)


@pytest.mark.parametrize(
    "opening",
    [
        lambda ours: ours.events("/events"),
        lambda ours: ours.websocket("/socket", resume=lambda lsn: {"after": lsn}),
        lambda ours: ours.websocket("wss://here/socket?hello", hello=lambda lsn: {"after": lsn}),
    ],
)
def test_a_drop_resumes_and_a_clean_close_starts_anew(ours, network, write, opening):
    feed = opening(ours)
    write(1)
    network.drop()
    write(1)
    assert (feed.state, ids(feed.rows())) == ("dropped", [1, 2])
    network.online()
    assert ids(feed.rows()) == [1, 2, 3]
    assert list(map(ids, feed.snapshots())) == [[1]]
    network.offline()
    write(1)
    with raises("X_TEST_NETWORK_OFFLINE"):
        opening(ours)
    network.online()
    assert list(map(ids, feed.snapshots())) == [[1], [1, 2, 3, 4]]
    assert [patch.row.id for patch in feed.patches()] == [2, 3]


def test_the_app_is_told_how_the_link_ended(ours, network):
    with ours.websocket("/socket") as feed:
        network.drop()
        with raises("X_LIVE_CLOSED", "dropped"):
            feed.send("a")
        network.online()
    assert board.goodbyes[-2:] == [1006, 1000]
    assert "closed" in repr(feed)
    assert len(feed.reopen().snapshots()) == 3


def test_a_refusal_on_reconnecting_is_raised_by_the_next_read(ours, network, monkeypatch):
    feed = ours.websocket("/socket")
    network.drop()
    with monkeypatch.context() as patch:
        patch.setattr(board.app.router, "routes", [])
        network.online()
    with raises("X_LIVE_REFUSED"):
        feed.rows()


def test_refusals(subscribe):
    for attempt, meta in [
        (lambda: subscribe.websocket("/socket"), {"status": 403, "close_code": 4401}),
        (lambda: subscribe.websocket("/denied"), {"status": 429, "close_code": None}),
        (lambda: subscribe.as_(None).events("/events"), {"status": 401, "close_code": None}),
        (lambda: subscribe.events("/write"), {"status": 200, "close_code": None}),
    ]:
        with raises("X_LIVE_REFUSED") as refusal:
            attempt()
        assert refusal.value.meta == meta
    subscribe.timeout = 0.05
    with raises("X_LIVE_NOT_SETTLED", "not answered"):
        subscribe.websocket("/silent")


def test_raw_messages(subscribe):
    echo = subscribe.websocket("/echo", subprotocols=["v1"])
    for message in ("plain", b"\0", {"a": 1}):
        echo.send(message)
        assert echo.receive() == message
    with raises("X_LIVE_NO_MESSAGE"):
        echo.receive()
    with raises("X_LIVE_MESSAGE_UNREAD", "plain"):
        echo.rows()
    echo.send("bye")
    assert (echo.state, echo.close_code, len(echo.messages)) == ("closed", 4000, 3)


def test_a_shape_of_the_apps_own(subscribe):
    echo = subscribe.websocket("/echo", read=lambda message: message["note"], key=["n"])
    for note in ({"n": 1, "a": 1}, {"n": 1, "b": 2}, None):
        echo.send({"note": note})
    assert echo.rows() == [{"n": 1, "a": 1, "b": 2}]
    assert [patch.kind for patch in echo.patches()] == ["insert", "update"]


def test_a_late_list_is_a_patch_and_not_the_snapshot(subscribe):
    echo = subscribe.websocket("/echo")
    echo.send([{"id": 9}])
    assert [patch.row.id for patch in echo.patches()] == [9]


def test_the_apps_error_is_raised(subscribe):
    echo = subscribe.websocket("/echo")
    echo.send("crash")
    with pytest.raises(ZeroDivisionError):
        echo.settled()


def test_a_crash_that_nobody_read(subscribe):
    subscribe.websocket("/echo").send("crash")
    subscribe.websocket("/echo")


def test_a_stream_that_never_rests(subscribe):
    ticks = subscribe.websocket("/ticks")
    ticks.send("go")
    assert [ticks.receive().id for _ in range(3)] == [0, 1, 2]
    subscribe.timeout = 0.05
    with raises("X_LIVE_NOT_SETTLED"):
        ticks.settled()
    subscribe.ahead, subscribe.timeout = 0, 10
    ticks.close()
    assert (subscribe.ahead, subscribe.timeout, board.goodbyes[-1]) == (0, 10, "cancelled")


def test_an_app_that_waits_for_a_lock_has_not_settled(ours, db):
    feed = ours.events("/events")
    with psycopg.connect() as holder:
        holder.execute("lock table notes")
        db.sql("notify notes")
        ours.timeout = 0.1
        with raises("X_LIVE_NOT_SETTLED"):
            feed.settled()
    with raises("X_LIVE_CLOSED", "one way"):
        feed.send("a")


def test_a_checkpoint_is_undone_unseen(ours, db, write):
    outer = ours.events("/events")
    with db.checkpoint():
        inner = ours.events("/events")
        write(1)
    assert (ids(outer.rows()), len(outer.patches()), inner.state) == ([1], 1, "closed")


def test_it_outlives_sessions_being_ended(subscribe, db):
    echo = subscribe.websocket("/echo")
    db.admin.sql(
        "select pg_terminate_backend(pid, 5000) from pg_stat_activity"
        " where query like '%coalesce(wait_event_type%' and pid <> pg_backend_pid()"
    )
    assert echo.messages == []


def test_the_lifespan_listens_again_for_api_alone(api, db):
    with db.checkpoint():
        db.sql("alter table notes add more int")
    assert api.get("/rung").text == "rung"


@pytest.mark.asyncio
async def test_from_an_async_test(subscribe, api):
    feed = await subscribe.as_(1).websocket("/socket")
    await api.get("/write")
    await feed.settled()
    assert ids(feed.rows()) == [1]
    with raises("X_INVARIANT", "no actor"):
        subscribe.as_(1).table("notes")


def test_a_failure_with_subscriptions_open(ours, subscribe):
    ours.websocket("/socket"), ours.events("/events"), subscribe.table("notes")
    assert not board.bells


@pytest.fixture(autouse=True)
def nothing_is_left(db):
    yield
    assert not board.bells
    assert db.sql("select * from pg_replication_slots") == []
