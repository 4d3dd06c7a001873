"""One mock for every client."""

import random
from fnmatch import fnmatchcase

import pytest

from hermetic.network.mocks import Mock

HEAD = """
    import asyncio, re, socket, subprocess, sys, threading, urllib.request
    import aiohttp, httpx, pytest, requests
    from hermetic import HermeticError, Response

    URL = "https://api.vendor.test"
"""


def test_one_mock_answers_every_client_at_any_date(project):
    project.copy("every_client.py", "test_it.py")
    project.pytest().expect(passed=17 * 2 + 5)
    assert project.arrivals == []


def test_answers_scopes_and_the_log(project):
    project.write(
        "test_it.py",
        HEAD
        + """
    def test_certificates_wait_for_the_first_handshake_even_a_childs(network):
        network.mock(URL + "/first", Response(text="mocked"))
        assert requests.get(URL + "/first").text == httpx.get(URL + "/first").text == "mocked"
        assert "trustme" not in sys.modules
        script = f"import urllib.request as r; print(r.urlopen('{URL}/first').read().decode())"
        assert subprocess.check_output([sys.executable, "-c", script]) == b"mocked\\n"
        assert [request.outcome for request in network.requests] == ["mocked"] * 3

    @pytest.fixture(scope="module", params=[requests.Session, httpx.Client])
    def client(network, request):
        network.mock(f"GET {URL}/wide", Response(201), Response(202))
        with request.param() as pool:
            yield pool

    @pytest.mark.parametrize("again", range(2))
    def test_order_and_scopes(network, client, again):
        assert [client.get(f"{URL}/wide").status_code for _ in range(3)] == [201, 202, 202]
        network.mock(f"{URL}/wi*", Response(418, text="é", headers={"X-A": "1", "Set-Cookie": "a=b"}))
        response = client.get(f"{URL}/wide")
        assert (response.status_code, response.text, response.headers["x-a"]) == (418, "é", "1")
        assert dict(client.cookies) == {"a": "b"}
        assert client.head(f"{URL}/wide").content == b""

    def test_the_log_and_functions(network, client):
        async def echo(request):
            return Response(json=[request.json(), request.query])
        network.mock(re.compile(r"\\.vendor\\.test/v\\d"), echo, method="post")
        sent = client.post(f"{URL}/v2?a=1", json={"b": 2}, headers={"Authorization": "Bearer raw"})
        assert sent.json() == [{"b": 2}, {"a": "1"}]
        [logged] = network.requests
        assert (logged.url, logged.headers["authorization"]) == (f"{URL}/v2?a=1", "Bearer raw")

    def test_redirects(network, client):
        network.mock(f"{URL}/old", Response(307, headers={"Location": "/new"}))
        network.mock(f"POST {URL}/new", Response(201))
        follow = {"follow_redirects": True} if isinstance(client, httpx.Client) else {}
        assert client.post(f"{URL}/old", json=1, **follow).status_code == 201
        assert network.requests[1].json() == 1

    def test_under_a_tests_own_mocks(network, client):
        from unittest import mock
        from pyfakefs.fake_filesystem_unittest import Patcher
        with mock.patch("threading.Thread"), mock.patch("os.rename") as rename:
            network.mock(f"{URL}/f", lambda request: TimeoutError)
            with pytest.raises((requests.Timeout, httpx.ReadTimeout)):
                client.get(f"{URL}/f", timeout=60)
        with Patcher():
            assert len(network.requests) == 1 and not rename.called

    def test_exceptions(network, client):
        own = ValueError("as it is")
        network.mock(f"{URL}/x", ConnectionError, TimeoutError(), own, Response(200))
        for kinds in ((requests.ConnectionError, httpx.TransportError), (requests.Timeout, httpx.ReadTimeout)):
            with pytest.raises(kinds):
                client.get(f"{URL}/x")
        with pytest.raises(ValueError, match="as it is"):
            client.get(f"{URL}/x")
        assert client.get(f"{URL}/x").status_code == 200

    def test_offline_drop_online(network, client, db):
        for cut, state in ((network.offline, "offline"), (network.drop, "dropped")):
            assert client.get(f"{URL}/wide").status_code > 200
            cut()
            assert (network.state, db.value("select 1")) == (state, 1)
            with pytest.raises((requests.ConnectionError, httpx.TransportError)):
                client.get(f"{URL}/wide")
            with socket.create_server(("127.0.0.1", 0)) as own, pytest.raises(OSError, match="_OFFLINE"):
                socket.create_connection(own.getsockname())
            network.online()
        network.offline()

    def test_streams_both_ways(network):
        seen = threading.Event()
        def chunks():
            yield "first"
            assert seen.wait(30)
            yield b"second"
        network.mock(f"{URL}/s", lambda request: Response(stream=chunks()))
        with requests.post(f"{URL}/s", data=iter([b"up", b"load"]), stream=True) as response:
            received = response.iter_content(None)
            assert next(received) == b"first"
            seen.set()
            assert list(received) == [b"second"]
        assert network.requests[0].body == b"upload"

    def test_addresses(network):
        network.mock(f"{URL}/a", Response(204))
        for url in ("https://10.0.0.5/a", "http://localhost:6379/a"):
            network.mock(url, Response(204))
            assert requests.get(url).status_code == 204
        assert socket.gethostbyname("api.vendor.test") == "11.11.11.11"
        assert requests.get("https://11.11.11.11/a", headers={"Host": "api.vendor.test"}).status_code == 204
        with socket.create_connection(("api.vendor.test", 443)) as sock:
            assert sock.getpeername() == ("11.11.11.11", 443)

    def test_threads_and_children(network):
        network.mock(f"{URL}/c", Response(text="mocked"))
        threads = [threading.Thread(target=requests.get, args=[f"{URL}/c"]) for _ in range(8)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        script = f"import urllib.request as u; print(u.urlopen('{URL}/c').read().decode())"
        assert subprocess.check_output([sys.executable, "-c", script], env={}) == b"mocked\\n"
        assert len(network.requests) == 9

    def test_the_rest_of_an_allowed_host_is_real(network):
        network.allow("api.vendor.test")
        network.mock(f"{URL}/mocked", Response(204))
        assert requests.get(f"{URL}/mocked").status_code == 204
        assert requests.get(f"{URL}/real").json()["path"] == "/real"

    @pytest.mark.parametrize("wrong", [
        lambda n: n.mock(URL), lambda n: n.mock(URL, []), lambda n: n.mock(URL, {"a": 1}),
        lambda n: n.mock("vendor.test", Response()), lambda n: n.allow("a b"),
        lambda n: Response(headers={"A": "b\\r\\nC: d"}), lambda n: Response(json=object()),
    ])
    def test_mistakes(network, wrong):
        with pytest.raises(HermeticError, match="X_INVARIANT"):
            wrong(network)
    """,
    )
    project.configure("[tool.hermetic.database]")
    project.pytest().expect(passed=26)
    assert [line for line in project.arrivals if "dns" not in line] == [
        "http GET api.vendor.test/real"
    ]


def test_what_no_mock_answers_fails_the_test(project):
    project.write(
        "test_it.py",
        HEAD
        + """
    @pytest.fixture(autouse=True)
    def mocked(network):
        network.mock(f"POST {URL}/v1/charges", Response())
        network.mock("https://other.test/*", Response())

    def test_nearest():
        with pytest.raises(requests.ConnectionError):
            requests.post(f"{URL}/v1/charge")

    def test_another_protocol():
        with socket.create_connection(("api.vendor.test", 443)) as sock:
            sock.sendall(b"*1\\r\\n$4\\r\\nPING\\r\\n")
            sock.recv(1)

    def test_another_port():
        socket.create_connection(("api.vendor.test", 7000))

    def test_a_native_client():
        subprocess.call(["curl", "-s", socket.gethostbyname("api.vendor.test") + ":7000"])

    def test_a_failing_function(network):
        def check(request):
            open("no such fixture.json")
        network.mock(f"{URL}/checked", check)
        with pytest.raises(httpx.TransportError):
            httpx.get(f"{URL}/checked")
    """,
    )
    output = project.pytest().expect(failed=5).stdout
    assert "The nearest mock: POST https://api.vendor.test/v1/charges\n  at: " in output
    assert "mocks answer HTTP alone" in output
    assert "X_TEST_MOCK_FAILED" in output
    assert project.arrivals == []


def test_other_mocking_libraries_keep_working(project):
    project.write(
        "test_it.py",
        HEAD
        + """
    import boto3, moto, responses, respx, vcr

    @pytest.fixture(autouse=True)
    def ours(network):
        network.mock(f"{URL}/ours", Response(text="ours"))

    def test_responses():
        with responses.RequestsMock() as theirs:
            theirs.get("https://theirs.test/", "theirs")
            assert (requests.get("https://theirs.test/").text, httpx.get(f"{URL}/ours").text) == ("theirs", "ours")

    def test_respx(network):
        network.mock("https://theirs.test/", Response(text="ours"))
        with respx.mock() as theirs:
            theirs.get("https://theirs.test/").respond(text="theirs")
            assert (httpx.get("https://theirs.test/").text, requests.get(f"{URL}/ours").text) == ("theirs", "ours")

    def test_vcr(network, tmp_path):
        for _ in range(2):
            with vcr.use_cassette(tmp_path / "it.yaml"):
                assert requests.get(f"{URL}/ours").text == "ours"
        assert len(network.requests) == 1

    def test_moto():
        with moto.mock_aws():
            assert boto3.client("s3", region_name="us-east-1").list_buckets()["Buckets"] == []
            assert httpx.get(f"{URL}/ours").text == "ours"
    """,
    )
    project.pytest("-Wignore::ResourceWarning").expect(passed=4)
    assert project.arrivals == []


@pytest.mark.parametrize(
    ("route", "url", "matches"),
    [
        ("https://A.test", "https://a.test:443/", True),
        ("https://a.test/x?b=2&a=%20", "https://a.test/x?a=+&b=2", True),
        ("https://a.test/x", "https://a.test/x?a=1", False),
        ("https://a.test/x?*", "https://a.test/x?a=1", True),
        ("https://*.a.test/*", "https://evil.test/b.a.test/", False),
        ("https://a.test/*", "http://a.test/", False),
        ("http://localhost:90/é", "http://127.0.0.1:90/%C3%A9", True),
    ],
)
def test_routes(route, url, matches):
    assert Mock(route, [OSError]).matches_url("GET", url) == matches


def test_a_star_matches_as_in_a_shell():
    draw = random.Random(0)
    for _ in range(3000):
        pattern, path = (
            "".join(draw.choices(letters, k=draw.randint(0, 6))) for letters in ("ab/*", "ab/")
        )
        matches = Mock(f"https://a.test/{pattern}", [OSError]).matches_url(
            "GET", f"https://a.test/{path}"
        )
        assert matches == fnmatchcase(path, pattern), (pattern, path)
