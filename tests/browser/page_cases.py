"""A project's tests, which test_page.py runs. Those in TestFails are meant to."""

import asyncio
import os
import re
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from datetime import datetime
from importlib.resources import files

import psutil
import pytest
import trustme
from playwright.sync_api import Error, Page, expect
from websockets.sync.server import serve

import hermetic

OPEN = {"Access-Control-Allow-Origin": "*"}
FETCH = "url => fetch(url).then((answer) => answer.text(), () => 'failed')"
SOCKET = """() => new Promise((done) => {
  const socket = new WebSocket(location.origin.replace("http", "ws") + "/socket");
  window.closing = new Promise((closed) => (socket.onclose = (event) => closed(event.code)));
  socket.onmessage = (event) => done(event.data);
})"""
ASK = """(worker) => new Promise((done) => {
  worker.onmessage = (event) => done(event.data);
  (worker.controller ?? worker).postMessage(0);
})"""
HEAR = """async (source) => {
  const worker = await (0, eval)(`(async () => ${source})()`);
  return new Promise((done) => (worker.onmessage = (event) => done(event.data)));
}"""
# It waits as lodash's does: when its timer fires, it asks Date whether the last key is old enough.
DEBOUNCE = """() => {
  let last, timer;
  const check = () => {
    const left = last + 400 - Date.now();
    timer = left > 0 ? setTimeout(check, left) : void searches.push(performance.now() - typed);
  };
  window.searches = [];
  oninput = () => ([last, window.typed] = [Date.now(), performance.now()], timer ??= setTimeout(check, 400));
}"""
DRAW = "[Math.random(), Math.random(), crypto.randomUUID()]"


def milliseconds(clock):
    return clock.now().timestamp() * 1000


def command_lines():
    lines = {}
    for child in psutil.Process().children(True):
        with suppress(psutil.Error):
            lines[child] = " ".join(child.cmdline())
    return lines


def the_browser():
    """The last, since a script may have started it."""
    return [
        (child, line)
        for child, line in command_lines().items()
        if "--remote-debugging-pipe" in line and "--type=" not in line
    ][-1]


@pytest.fixture
def idle_port():
    """Makes ports that are ours, and that nothing listens on."""
    with ExitStack() as stack:

        def make():
            held = stack.enter_context(socket.socket())
            held.bind(("127.0.0.1", 0))
            return held.getsockname()[1]

        yield make


def test_a_form_tabs_and_a_new_build(page, db, deploy, request):
    assert type(page) is Page
    assert request.node.get_closest_marker("e2e")
    page.context.add_init_script("window.early = 1")
    page.goto("/")
    page.get_by_label("Text").fill("milk")
    with page.expect_response("**/notes") as answer:
        page.get_by_role("button").click()
        assert asyncio.run(asyncio.sleep(0, "no loop runs")) == "no loop runs"
    assert answer.value.status == 303
    assert db.value("select text from notes") == "milk"
    page.evaluate("void setTimeout(() => document.querySelector('h1').append(' at last'), 100)")
    expect(page.get_by_role("heading")).to_have_text("Notes at last")
    deploy.new_build()
    tab = page.context.new_page()
    tab.goto("/")
    assert [each.inner_text("#build") for each in (page, tab)] == ["1", "2"]
    assert tab.evaluate("early") == 1
    assert tab.evaluate("!matchMedia('(prefers-reduced-motion)').matches")
    assert tab.evaluate("!!document.createElement('canvas').getContext('webgl')")
    first, second = page.evaluate(DRAW), tab.evaluate(DRAW)
    assert len({*first, *second}) == 6
    assert re.fullmatch(r"[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-a[\da-f]{3}-[\da-f]{12}", first[2])
    print("drawn", first)
    # Ours is the list that counts, so it has to hold all of Playwright's.
    theirs, ours = re.findall(r"--disable-features=(\S+)", the_browser()[1])[-2:]
    assert set(theirs.split(",")) <= set(ours.split(","))


@pytest.mark.clock(now="2001-02-03T04:05:06Z")
@pytest.mark.timezone("Asia/Tokyo")
@pytest.mark.browser_context_args(viewport={"width": 400, "height": 300})
def test_pages_workers_and_cookies_follow_the_clock(page, clock, network):
    page.goto("/")
    start = milliseconds(clock)
    assert page.evaluate("[Date.now(), +new Date(), +new Date(5), innerWidth]") == [
        start,
        start,
        5,
        400,
    ]
    assert page.evaluate("Date()").startswith("Sat Feb 03 2001 13:05:06")
    assert page.evaluate("Intl.DateTimeFormat().format()") == "2/3/2001"
    assert page.evaluate("Temporal.Now.plainDateISO().toString()") == "2001-02-03"
    assert page.evaluate("new Date() instanceof Date && new Date().constructor === Date")
    blob = "URL.createObjectURL(await (await fetch('/js/worker.js')).blob())"
    sources = ("'/js/worker.js'", "'/js/worker.js?chunked'", blob)
    workers = [page.evaluate_handle(f"async () => new Worker({each})") for each in sources]
    assert [worker.evaluate(ASK) for worker in workers] == [[start, start]] * 3
    fetched = "await (await fetch('/js/strict.js')).blob()"
    written = "new Blob([await (await fetch('/js/strict.js')).text()])"
    for each in ("'/js/strict.js'", *(f"URL.createObjectURL({b})" for b in (fetched, written))):
        assert page.evaluate(HEAR, f"new Worker({each})") is True
    module = "`import {born} from '${origin}/js/born.js'; postMessage(born)`"
    for each in ("'/js/module.js'", f"URL.createObjectURL(new Blob([{module}]))"):
        assert page.evaluate(HEAR, f"new Worker({each}, {{type: 'module'}})") == start
    page.evaluate(FETCH, "/remember")
    page.evaluate("document.cookie = 'own=1; expires=' + new Date(Date.now() + 9e6).toUTCString()")
    cookie = "vendor=1; Expires=Sat, 03 Feb 2001 05:00:00 GMT"
    back = {"Set-Cookie": cookie, "Location": page.url}
    network.mock("https://id.test/", hermetic.Response(302, headers=back))
    page.context.new_page().goto("https://id.test/")
    clock.advance("30m")
    assert {cookie["name"] for cookie in page.context.cookies()} == {"kept", "own", "vendor"}
    clock.advance("1h")
    assert page.evaluate(FETCH, "/echo/cookie") == "own=1"
    later = milliseconds(clock)
    assert [worker.evaluate(ASK) for worker in workers] == [[start, later]] * 3
    mover = threading.Thread(target=clock.advance, args=["1d"])
    mover.start()
    mover.join()
    assert page.evaluate("Date.now()") == milliseconds(clock)
    page.reload()
    assert page.evaluate("Date.now()") == milliseconds(clock)


def test_scripts_that_measure_time_with_date(page, clock):
    page.goto("/")
    start = milliseconds(clock)
    page.evaluate("new Promise((done) => setTimeout(done, 20))")
    assert page.evaluate("Date.now()") == start
    measured = """new Promise((done) => {
      clearTimeout(setTimeout(done, Date.now() && 10));
      let ticks = 0;
      const id = setInterval(() => Date.now() && ++ticks == 3 && (clearInterval(id), done()), 7);
    })"""
    page.evaluate(measured)
    assert page.evaluate("Date.now()") == start + 21
    page.evaluate("for (const end = Date.now() + 2; Date.now() < end; );")
    assert page.evaluate("Date.now()") == start + 23
    jquery = files("django") / "contrib/admin/static/admin/js/vendor/jquery/jquery.min.js"
    page.add_script_tag(content=jquery.read_text())
    page.evaluate("new Promise((done) => $('#build').fadeOut(60, done))")
    expect(page.locator("#build")).to_be_hidden()
    page.evaluate(DEBOUNCE)
    page.get_by_label("Text").press_sequentially("ab", delay=150)
    page.wait_for_function("searches.length")
    assert page.evaluate("searches[0]") > 390
    clock.advance("1h")
    assert page.evaluate("Date.now()") == milliseconds(clock)


def test_an_allowed_host_streams(page, network, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", not_after=datetime(2999, 1, 1)).configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "trusted.pem")

    def echo(socket):
        with suppress(Exception):
            for message in socket:
                socket.send(message)

    def plain(socket, request):
        return None if "upgrade" in request.headers else socket.respond(200, "real")

    talk = """(url) => new Promise((done) => {
      const socket = new WebSocket(url);
      window.closing = new Promise((closed) => (socket.onclose = (event) => closed(event.code)));
      socket.onopen = () => socket.send("x".repeat(200000));
      socket.onmessage = (event) => done(event.data.length);
      socket.onerror = () => done("failed");
    })"""
    page.goto("/")
    with serve(echo, "127.0.0.1", 0, ssl=tls, process_request=plain, compression=None) as server:
        threading.Thread(target=server.serve_forever).start()
        place = f"127.0.0.1:{server.socket.getsockname()[1]}"
        network.allow(place)
        network.mock(f"https://{place}/mocked", hermetic.Response(text="mocked"))
        assert page.evaluate(talk, f"wss://{place}/") == "failed"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
        assert page.evaluate(talk, f"wss://{place}/") == 200_000
        for name in ("real", "mocked"):
            assert page.request.get(f"https://{place}/{name}").text() == name
        assert [each.outcome for each in network.requests] == [*["allowed"] * 3, "mocked"]
        network.offline()
        assert page.evaluate("closing") == 1006


def test_a_service_worker_and_the_network(page, clock, network):
    page.goto("/")
    with pytest.raises(hermetic.HermeticError, match=r"X_E2E_SERVICE_WORKER_ABSENT.*none is reg"):
        hermetic.wait_for_service_worker(page, timeout=50)
    network.mock("https://cdn.test/*", hermetic.Response(text="mocked", headers=OPEN))
    assert page.evaluate(FETCH, "https://cdn.test/a?b=1") == "mocked"
    assert page.request.get("https://cdn.test/direct").text() == "mocked"
    asked = [(each.url, each.outcome) for each in network.requests]
    assert asked == [("https://cdn.test/a?b=1", "mocked"), ("https://cdn.test/direct", "mocked")]
    page.evaluate(SOCKET)
    network.drop()
    network.online()
    assert page.evaluate("closing") == 1006
    page.evaluate("navigator.serviceWorker.register('/js/sw.js', {scope: '/'})")
    hermetic.wait_for_service_worker(page)
    worker = page.evaluate_handle("navigator.serviceWorker")
    assert worker.evaluate(ASK) == milliseconds(clock)
    clock.advance("3d")
    assert worker.evaluate(ASK) == milliseconds(clock)
    page.evaluate("heard = []; void (ononline = onoffline = (event) => heard.push(event.type))")
    network.offline()
    assert page.evaluate("navigator.onLine") is False
    for url in ("/echo/none", "https://cdn.test/a", "https://unmocked.test/"):
        assert page.evaluate(FETCH, url) == "from the worker"
    network.online()
    assert page.evaluate(FETCH, "/echo/none") == "none"
    assert page.evaluate("navigator.onLine") is True
    page.context.set_offline(True)
    assert page.evaluate("[navigator.onLine, heard]") == [False, ["offline", "online", "offline"]]


def test_signing_in(page, sign_in, network, budget, idle_port):
    ann, bob = {"name": "ann"}, {"name": "bob"}
    assert sign_in(ann) is page
    page.goto("/")
    other = sign_in(bob, apart=True)
    assert other.request.get("/echo/authorization").text() == "Bearer token-of-bob"
    assert other.request.get("/echo/cookie").text() == "visitor=cookie-of-bob"
    assert page.evaluate(FETCH, "/echo/cookie") == "visitor=cookie-of-ann"
    assert page.evaluate(SOCKET) == "Bearer token-of-ann"
    own = "fetch('/echo/authorization', {headers: {authorization: 'own'}}).then((a) => a.text())"
    assert page.evaluate(own) == "own"
    for place in ("http://vendor.test", f"http://localhost:{idle_port()}"):
        network.mock(f"{place}/*", hermetic.Response(text="there", headers=OPEN))
        assert page.evaluate(FETCH, f"/away?to={place}/x") == "there"
        assert "authorization" not in network.requests[-1].headers
    assert page.evaluate(FETCH, f"http://127.0.0.1:{idle_port()}/") == "failed"
    sign_in(None)
    assert [page.evaluate(FETCH, f"/echo/{h}") for h in ("cookie", "authorization")] == ["none"] * 2
    assert budget.js_bytes("/scripted") == len('"é"'.encode()) + 100 + 1000
    with pytest.raises(hermetic.HermeticError, match="/nowhere answered 404"):
        budget.js_bytes("/nowhere")


@pytest.mark.asyncio
@pytest.mark.clock("ticking")
async def test_an_async_test_and_a_streamed_page(page, db, api):
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    page.goto("/streamed", wait_until="commit")
    expect(page.get_by_text("the start")).to_be_visible()
    expect(page.get_by_text("the end")).to_be_hidden()
    db.sql("insert into notes values ('go on')")
    await asyncio.sleep(0)
    expect(page.get_by_text("the end")).to_be_visible()
    assert (asyncio.get_running_loop(), asyncio.current_task()) == (loop, task)
    assert (await api.get("/echo/none")).text == "none"
    before = datetime.now().timestamp()
    assert before - 0.01 <= page.evaluate("Date.now()") / 1000 <= datetime.now().timestamp() + 0.01
    page.evaluate("localStorage.left = 1; document.cookie = 'left=1'; void fetch('/slow')")
    while not db.sql("select from notes where text = 'begun'"):
        await asyncio.sleep(0.01)


def test_nothing_is_left_of_that(page, db):
    page.goto("/")
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]
    assert db.sql("select from notes") == []
    alone = page.context.browser.new_page()
    assert alone.request.get("/echo/none").ok
    context = alone.context
    alone.close()
    with pytest.raises(Error, match="closed"):
        context.new_page()
    with pytest.raises(Error, match=r"color_?[sS]cheme"):
        page.context.browser.new_context(color_scheme="green")


class TestFails:
    def test_an_unmocked_host(self, page, sign_in):
        sign_in({"name": "ann"}).goto("/")
        page.evaluate(FETCH, "/remember")
        page.get_by_label("Password").fill("typed-" + "in-secret")
        page.get_by_label("Text").fill("plain-words")
        page.get_by_role("button").click()
        page.get_by_label("Password").fill("pin7")
        page.evaluate(FETCH, "/echo/authorization")
        page.evaluate("setTimeout(() => { throw new Error('in a timer') })")
        page.evaluate(FETCH, "https://tracker.test/hit?api_key=" + os.environ["VENDOR_KEY"])

    def test_a_crashed_page(self, page):
        page.goto("/")
        for child, line in command_lines().items():
            if "--type=renderer" in line:
                child.kill()

    def test_a_dead_browser(self, page):
        the_browser()[0].kill()
        page.goto("/")


def test_the_next_test_gets_a_browser(page):
    page.goto("/")
    assert page.title() == "Notes"


def test_no_loop_is_left_running(request):
    assert not request.node.get_closest_marker("e2e")
    assert asyncio.run(asyncio.sleep(0, 1)) == 1
