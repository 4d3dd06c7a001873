"""In the order of the file. Those named `fails` do."""

import time
from contextlib import ExitStack
from datetime import datetime
from email.utils import parsedate_to_datetime

import pytest
from calls import begin, fetch, get
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from hermetic import HermeticError, Response, sandbox

seen = {}


def notes(db):
    return [row.body for row in db.sql("select body from notes order by id")]


def until_noted(db, body):
    while body not in notes(db):
        pass


def test_rows_are_shared(deploy, db):
    get(deploy.url, "/write")
    assert notes(db) == ["started", "written"]
    assert deploy.log().endswith("GET /write 200\n")
    seen.update(get(deploy.url, "/facts"), url=deploy.url)
    assert seen["APP_URL"] == deploy.url


def test_rows_are_undone_and_the_process_is_kept(deploy, db):
    assert (notes(db), deploy.log()) == (["started"], "")
    assert get(deploy.url, "/facts")["pid"] == seen["pid"]
    get(deploy.url, "/nap")


def test_the_clock(deploy, clock):
    assert datetime.fromisoformat(get(deploy.url, "/facts")["now"]) == clock.now()
    clock.advance("3d")
    assert datetime.fromisoformat(get(deploy.url, "/facts")["now"]) == clock.now()
    assert parsedate_to_datetime(fetch(deploy.url, "/facts").headers["date"]) == clock.now()


@pytest.mark.timezone("Asia/Tokyo")
def test_the_zone(deploy):
    assert get(deploy.url, "/facts")["zone"] == "JST"


def test_the_zone_is_undone(deploy):
    assert get(deploy.url, "/facts")["zone"] == "UTC"


def test_a_key_decides_what_is_drawn(deploy):
    def drawn(key):
        with sandbox.active().scope("a block", key):
            return get(deploy.url, "/facts")["drawn"]

    own = get(deploy.url, "/facts")["drawn"]
    assert drawn("a") == drawn("a") != drawn("b")
    assert own != get(deploy.url, "/facts")["drawn"]


def test_mocks_and_mail(deploy, network, mail):
    network.mock("GET http://pay.test/charge", Response(200, json=1))
    assert get(deploy.url, "/vendor") == "1"
    get(deploy.url, "/send")
    assert mail.last_to("ann@example.com").subject == "Hello"


def test_fails_by_the_seal(deploy):
    assert get(deploy.url, "/vendor") == "swallowed"


def test_fails_by_an_exception(deploy):
    assert fetch(deploy.url, "/boom").status == 500


def test_an_expected_exception(deploy):
    fetch(deploy.url, "/boom")
    deploy.wait()
    [error] = deploy.errors()
    assert "ValueError: planted" in error.cause


def test_waiting_for_a_background_task(deploy, db):
    get(deploy.url, "/later")
    deploy.wait()
    assert "later" in notes(db)


@pytest.fixture(scope="module")
def left_open():
    with ExitStack() as stack:
        yield stack


def test_a_socket_and_a_stream_are_left_open(deploy, left_open):
    seen["socket"] = left_open.enter_context(connect(f"ws{deploy.url[4:]}/echo"))
    seen["socket"].send("hello")
    seen["stream"] = left_open.enter_context(begin(deploy.url, "/events")).getresponse()
    assert (seen["socket"].recv(), seen["stream"].readline()) == ("hello", b"data: first\n")


@pytest.mark.deadline(0.3)
def test_fails_late_with_requests_in_flight(deploy):
    while True:
        get(deploy.url, "/later")
        time.sleep(0.05)


def test_they_ended_before_the_reset(deploy, db):
    with pytest.raises(ConnectionClosed, match="1001"):
        seen["socket"].recv()
    assert seen["stream"].read() == b"\n"
    deploy.wait()
    assert notes(db) == ["started"]
    db.sql("alter table notes add more int")


def test_the_pool_survives_a_restored_schema(deploy, db):
    get(deploy.url, "/write")
    assert get(deploy.url, "/facts")["pid"] == seen["pid"]


def test_requests_that_never_end(deploy, db):
    with begin(deploy.url, "/poll") as poll, begin(deploy.url, "/stuck"):
        until_noted(db, "polling")
        until_noted(db, "stuck")
        deploy.wait()
        assert poll.getresponse().status == 503
    assert "GET /stuck did not end" in deploy.log()
    assert get(deploy.url, "/facts")["pid"] != seen["pid"]


def test_waiting_for_what_the_app_starts_itself(deploy, db):
    pid = get(deploy.url, "/apart")
    deploy.wait()
    assert sorted(notes(db)) == ["pooled", "started", "task", "thread"]
    assert get(deploy.url, "/facts")["pid"] == pid
    with db.checkpoint():
        get(deploy.url, "/apart?after=60")
    assert "starlette_app.py:" in deploy.log().partition("did not end")[0]
    assert get(deploy.url, "/facts")["pid"] != pid


def test_a_new_build(deploy):
    before = get(deploy.url, "/facts")
    with pytest.raises(HermeticError, match="'FLAG' cannot be set"):
        deploy.new_build(env={"FLAG": 1})
    assert deploy.new_build(env={"FLAG": "on"}) == "2"
    after = get(deploy.url, "/facts")
    assert (after["HERMETIC_BUILD_ID"], after["FLAG"], deploy.url) == ("2", "on", seen["url"])
    assert after["drawn"] != before["drawn"]
    assert "shut down" in deploy.log()
    with pytest.raises(HermeticError, match=r"(?s)X_E2E_APP_FAILED.*no licence") as raised:
        deploy.new_build(env={"BROKEN": "1"})
    assert "hunter2" not in str(raised.value) + deploy.log()


def test_an_app_that_listens_is_restarted_for_a_new_schema(deploy, db):
    deploy.new_build(env={"LISTEN": "1"})
    pid = get(deploy.url, "/facts")["pid"]
    with db.checkpoint():
        db.sql("alter table notes add more int")
    assert get(deploy.url, "/facts")["pid"] != pid


def test_it_was_undone(deploy):
    found = get(deploy.url, "/facts")
    assert (found["HERMETIC_BUILD_ID"], found["FLAG"], deploy.build_id) == ("1", None, "1")
    deploy.stop()
    with pytest.raises(ConnectionRefusedError):
        get(deploy.url, "/facts")
    deploy.restart()
    assert get(deploy.url, "/facts")["pid"] != found["pid"]


def test_fails_by_dying(deploy):
    with pytest.raises(ConnectionError):
        get(deploy.url, "/die")


def test_it_runs_again_on_the_same_rows(deploy, db):
    get(deploy.url, "/facts")
    assert notes(db) == ["started"]
