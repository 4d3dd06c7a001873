"""Recording from world.py's vendor, and replaying without it."""

import base64
import gzip
import json
from urllib.parse import quote, quote_plus

import pytest

SECRET = 'sk/live+"é" 0123456789?>'
RECORD = {"HERMETIC_CASSETTE": "record"}
HEAD = """
    import os, time, urllib.request
    import httpx, pytest, requests

    URL, HOSTS = "https://api.vendor.test", ["api.vendor.test"]
"""


def cassettes(project):
    return sorted(path for path in project.root.glob("__cassettes__/**/*") if path.is_file())


def test_record_then_replay_in_another_order_with_another_client(project):
    source = (
        HEAD
        + """
    RECORDING = "HERMETIC_CASSETTE" in os.environ
    client, key = (requests, "recorded-" + "key") if RECORDING else (httpx, "another")

    def test_it(network, clock):
        hide = lambda text: text.replace("account-42", "***")
        with network.cassette("vendor", hosts=HOSTS, redact=hide):
            for size in [1, 2] if RECORDING else [2, 1]:
                body = dict([("a", "x" * size), ("password", key + "!")][:: 1 if RECORDING else -1])
                assert client.post(f"{URL}/post", json=body).json()["size"] == 38 + size
            assert client.post(f"{URL}/upload", files={"f": ("a.bin", b"\\xff")}).json()["size"] > 100
            account = "account-42" if RECORDING else "account-7"
            assert client.get(f"{URL}/{account}").status_code == 200
            headers = {"AUTHORIZATION": f"Bearer {key}", "Cookie": f"id={key}-0123456789"}
            login = client.get(f"{URL}/login?api_key={key}", headers=headers)
            assert login.headers["x-ratelimit-remaining"] == "9"
            assert (login.json()["user"]["access_token"] != "***", login.json()["total_tokens"]) == (RECORDING, 12)
            assert client.get(f"{URL}/skew", headers={"X-Sent-At": str(time.time())}).json() < 60
        assert clock.now().isoformat() == "2030-01-07T09:00:00+00:00"

    @pytest.mark.parametrize("long", ["x/" * 200])
    def test_named_after_its_test(network, clock, long):
        with network.cassette(hosts=HOSTS, recorded_time=True):
            requests.get(URL)
            assert abs(time.time() - os.stat(__file__).st_mtime) < 600
    """
    )
    project.write("test_it.py", source)
    assert (
        "HERMETIC_CASSETTE=record pytest test_it.py::test_it"
        in project.pytest().expect(failed=2).stdout
    )
    project.pytest(**RECORD).expect(passed=2)
    named, vendor = cassettes(project)
    assert len(named.name) < 120
    for secret in ("recorded-key", "issued-0", "cookie-0", "account-42", "xx"):
        assert secret not in vendor.read_text()
    vendor.write_bytes(b"\xef\xbb\xbf" + vendor.read_bytes().replace(b"\n", b"\r\n"))
    vendor.with_name("orphan.json").write_text("{}")
    output = project.pytest("-n2").expect(passed=2).stdout
    assert project.arrivals == []
    assert output.split("cassettes that no test used")[1].splitlines()[1:-1] == [
        "__cassettes__/orphan.json"
    ]
    assert "no test used" not in project.pytest("-k", "named").expect(passed=1).stdout


def test_what_goes_wrong_in_a_replay(project):
    entry = {
        "method": "POST",
        "url": "https://api.vendor.test/a",
        "body_digest": None,
        "status": 200,
        "headers": {},
    }
    good = {"format": 1, "recorded_at": "2026-01-01T00:00:00+00:00", "entries": [entry]}
    damaged = [
        "",
        "[]",
        json.dumps(good | {"format": 2}),
        json.dumps(good | {"entries": [entry | {"status": "x"}]}),
    ]
    for name, content in enumerate([json.dumps(good), *damaged]):
        project.write(f"__cassettes__/{name}.json", content)
    project.write(
        "test_it.py",
        HEAD
        + """
    def test_format_1(network):
        with network.cassette("0"):
            assert requests.post(f"{URL}/a").ok

    def test_unused(network):
        with network.cassette("0"):
            pass

    @pytest.mark.parametrize(("path", "body"), [("/a", "other"), ("/b", "")])
    def test_a_miss(network, path, body):
        with network.cassette("0"):
            requests.post(URL + path, body)

    def test_never_recorded(network):
        with pytest.raises(Exception, match="(?s)X_CASSETTE_MISSING.*=record"), network.cassette("9"):
            pass

    @pytest.mark.parametrize("name", "1234")
    def test_damaged(network, name):
        with pytest.raises(Exception, match="X_CASSETTE_INVALID"), network.cassette(name):
            pass
    """,
    )
    output = project.pytest().expect(passed=6, failed=3).stdout
    assert "X_CASSETTE_UNUSED" in output
    assert "which was recorded with another body" in output
    assert "- POST https://api.vendor.test/a\n    + POST https://api.vendor.test/b" in output


def test_recordings_that_are_refused_save_nothing(project):
    project.write(
        "test_it.py",
        HEAD
        + """
    def test_fails_later(network):
        with network.cassette("a", hosts=HOSTS):
            requests.get(URL)
        assert False

    def test_no_hosts(network):
        with network.cassette("b"):
            pass

    def test_another_host(network):
        with network.cassette("c", hosts=HOSTS), pytest.raises(requests.ConnectionError):
            requests.get("https://other.vendor.test")
    """,
    )
    assert (
        project.pytest("-rN", **RECORD).expect(failed=3).stdout.count("X_CASSETTE_RECORD_REFUSED:")
        == 2
    )
    assert "other" not in " ".join(project.arrivals)
    assert "not recorded in CI" in project.pytest("-k", "later", CI="true", **RECORD).stdout
    assert (project.arrivals, cassettes(project)) == ([], [])


def test_a_fixtures_cassette_with_bodies_left_out_and_a_login_that_is_echoed(project):
    project.root.with_name("echo").write_text(b"sk_live_planted".hex())
    project.write(
        "test_it.py",
        HEAD
        + """
    @pytest.fixture(scope="class")
    def taped(network):
        with network.cassette("wide", hosts=HOSTS, match_body=False):
            yield

    @pytest.mark.usefixtures("taped")
    class TestIt:
        def test_first(self):
            assert [requests.post(URL, "x" * n).json()["size"] for n in (1, 2)] == [1, 2]
            assert "FAIL" not in os.environ

        def test_second(self):
            assert requests.get(URL).ok

    def test_echo(network):
        with network.cassette("echo", hosts=HOSTS):
            requests.get(f"{URL}/?say=echo", auth=("sk_live_planted", ""))
    """,
    )
    assert (
        "X_CASSETTE_SECRET" in project.pytest(FAIL="1", **RECORD).expect(passed=1, failed=2).stdout
    )
    assert cassettes(project) == []
    project.pytest("-k", "TestIt", **RECORD).expect(passed=2)
    project.pytest("-k", "TestIt").expect(passed=2)


def encodings():
    raw = SECRET.encode()
    yield raw
    yield b"\xff\xfe" + raw
    yield json.dumps({"note": SECRET}).encode()
    yield json.dumps({"note": SECRET}, ensure_ascii=False).replace("/", "\\/").encode()
    yield json.dumps({"note": json.dumps([SECRET])}).encode()
    yield from (
        quote(SECRET, safe="").encode(),
        quote_plus(SECRET).encode(),
        quote(SECRET).lower().encode(),
    )
    yield gzip.compress(raw)
    yield base64.encodebytes(b"u" * 45 + raw)
    for shift in range(3):
        yield base64.b64encode(b"u" * shift + raw + b"!")
        yield b"\xff" + base64.urlsafe_b64encode(b"u" * shift + raw)


@pytest.mark.parametrize("known_from", ["environment", "list"])
def test_each_encoding_of_a_secret_stops_the_recording(project, known_from):
    bodies = [*encodings(), b"harmless"]
    for number, body in enumerate(bodies):
        project.root.with_name(f"body{number}").write_text(body.hex())
    project.write(
        "test_it.py",
        HEAD
        + f"""
    @pytest.mark.parametrize("number", range({len(bodies)}))
    def test_it(network, number):
        with network.cassette(f"n{{number}}", hosts=HOSTS, secrets=[os.getenv("LISTED", "")]):
            requests.get(f"{{URL}}/?say=body{{number}}")
    """,
    )
    variable = "VENDOR_API_KEY" if known_from == "environment" else "LISTED"
    run = project.pytest("-rN", **RECORD, **{variable: SECRET}).expect(
        passed=1, failed=len(bodies) - 1
    )
    name = "$VENDOR_API_KEY" if known_from == "environment" else "secrets[0]"
    assert run.stdout.count(f"X_CASSETTE_SECRET: the value of {name} is in") == len(bodies) - 1
    assert "0123456789" not in run.output
    assert [path.name for path in cassettes(project)] == [f"n{len(bodies) - 1}.json"]
