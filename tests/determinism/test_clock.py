"""The clock in Python."""

import pytest
from projects import in_full

START = """
    import time
    from datetime import UTC, datetime, timedelta
    import pytest, hermetic

    START = datetime(2030, 1, 7, 9, tzinfo=UTC)

    def elapsed():
        return datetime.now(UTC) - START
"""


def suite(project, source, name="test_it.py"):
    project.write("start.py", START)
    project.write(name, "\n        from start import *\n" + source)


def test_frozen_from_before_conftest_while_durations_stay_real(plain):
    suite(plain, "        assert elapsed() == timedelta()", "conftest.py")
    suite(
        plain,
        """
        import asyncio, pickle, subprocess, sys, threading

        def test_moves(clock):
            assert clock.now() == START == datetime.fromtimestamp(time.time(), UTC)
            assert type(clock.now()) is datetime
            assert clock.advance("1h30m") == START + timedelta(minutes=90)
            clock.advance(timedelta(microseconds=1))
            assert elapsed() == timedelta(minutes=90, microseconds=1)
            clock.set("1969-07-20T22:17:40+02:00")
            assert datetime.now() == datetime(1969, 7, 20, 20, 17, 40)

        def test_the_moves_are_undone_and_timeouts_are_real(clock):
            before = time.monotonic()
            assert not threading.Event().wait(0.02)
            asyncio.run(asyncio.sleep(0.02))
            subprocess.run(["sleep", "0.02"], timeout=30)
            thread = threading.Thread(target=time.sleep, args=[0.02])
            thread.start(), thread.join()
            assert elapsed() == timedelta()
            clock.advance("52w")
            assert 0.07 < time.monotonic() - before < 30

        def test_a_route_with_a_datetime_and_a_token_from_a_fixture(token, clock):
            import fastapi, fastapi.testclient, jwt

            @(app := fastapi.FastAPI()).get("/")
            def age(since: datetime, token: str) -> tuple[bool, timedelta]:
                jwt.decode(token, jwt.Key.load("k" * 32, "HS256"), ["HS256"])
                return type(since) is datetime, datetime.now(UTC) - since

            def ask():
                query = {"since": START.isoformat(), "token": token}
                return fastapi.testclient.TestClient(app).get("/", params=query).json()

            clock.advance("1m")
            assert ask() == [True, "PT1M"]
            clock.advance("1h")
            pytest.raises(jwt.ExpiredSignatureError, ask)

        @pytest.fixture
        def token():
            import jwt
            claims = {"iat": time.time(), "exp": time.time() + 3600}
            return jwt.encode(claims, jwt.Key.load("k" * 32, "HS256"))

        def test_a_polling_loop_ends():
            class Poller:
                sleep = time.sleep
            deadline = time.time() + 0.05
            while time.time() < deadline - 0.001:
                Poller().sleep(0.01)
            assert elapsed() == timedelta(milliseconds=50)
            assert pickle.loads(pickle.dumps(time.sleep)) is time.sleep

        @pytest.mark.parametrize("bad", ["3", "3 days", "-1d", "1M", "", 5, timedelta(-1), "9999999w"])
        def test_bad_durations(clock, bad):
            with pytest.raises(hermetic.HermeticError, match="X_CLOCK_INVALID"):
                clock.advance(bad)
            assert clock.now() == START

        @pytest.mark.parametrize("bad", ["2031-01-01", datetime(2031, 1, 1), START.date(), "soon", 1])
        def test_bad_instants(clock, bad):
            with pytest.raises(hermetic.HermeticError, match="X_CLOCK_INVALID"):
                clock.set(bad)
        """,
    )
    run = plain.pytest("--junitxml=junit.xml").expect(passed=17)
    assert "clock frozen at 2030-01-07T09:00:00Z, seed 0" in run.stdout
    assert " in 0.00s" not in run.stdout
    assert 'timestamp="2030' not in (plain.root / "junit.xml").read_text()


@pytest.mark.parametrize("selection", [[], ["-k", "late"], ["-k", "other"]], ids=str)
def test_time_follows_fixture_scopes(plain, selection):
    suite(
        plain,
        """
        @pytest.fixture(scope="session")
        def late(clock):
            assert elapsed() == timedelta()
            clock.advance("1w")

        @pytest.fixture(scope="module")
        def day(clock):
            clock.advance("1d")
            yield
            assert elapsed().seconds == 0
        """,
        "conftest.py",
    )
    suite(
        plain,
        """
        pytestmark = pytest.mark.usefixtures("day")

        def test_first(clock):
            assert elapsed() == timedelta(1)
            clock.advance("5h")

        def test_late(clock, request):
            clock.advance("1h")
            request.getfixturevalue("late")
            assert elapsed() == timedelta(8, hours=1)
        """,
        "test_a.py",
    )
    suite(plain, "        def test_other(late): assert elapsed() == timedelta(7)", "test_b.py")
    plain.pytest(*selection).expect(passed=1 if selection else 3)


def test_markers(plain):
    suite(
        plain,
        """
        import locale, os

        @pytest.mark.clock("ticking")
        def test_ticking(clock):
            first = clock.now()
            time.sleep(0.01)
            assert timedelta(milliseconds=10) <= clock.now() - first < timedelta(minutes=1)
            clock.advance("1d")
            assert elapsed().days == 1

        @pytest.mark.clock("real")
        def test_real(clock, tmp_path):
            assert abs(time.time() - tmp_path.stat().st_mtime) < 60
            with pytest.raises(hermetic.HermeticError, match="real clock cannot be moved"):
                clock.advance("1s")

        @pytest.mark.clock(now="2001-01-01T00:00:00Z")
        class TestAClass:
            @pytest.fixture(scope="class", autouse=True)
            @staticmethod
            def later(clock):
                clock.advance("1d")

            @pytest.mark.parametrize("again", range(2))
            def test_it(self, again):
                assert datetime.now() == datetime(2001, 1, 2)

        @pytest.fixture(scope="session")
        def wide():
            return datetime.now()

        @pytest.mark.timezone("Asia/Tokyo")
        @pytest.mark.locale("C")
        def test_declared(wide):
            assert (datetime.now().hour, wide.hour) == (18, 9)
            assert locale.setlocale(locale.LC_CTYPE) == os.environ["LANG"] == "C"

        def test_undeclared():
            assert datetime.now().hour == 9
            assert locale.getencoding().upper() == "UTF-8"

        @pytest.mark.clock("tick")
        def test_bad_mode(): pass

        @pytest.mark.timezone("Europe/Berlim")
        def test_bad_zone(): pass

        @pytest.mark.locale("xx_YY")
        def test_bad_locale(): pass
        """,
    )
    run = plain.pytest("--strict-markers", TZ="America/Lima", LC_ALL="C", PYTHONCOERCECLOCALE="0")
    run.expect(passed=6, errors=3)
    for fix in ('did you mean "ticking"?', 'did you mean "Europe/Berlin"?', "locale -a"):
        assert fix in run.stdout


def test_configuration_and_overrides(plain):
    plain.write(
        "test_it.py",
        """
        import random, time, pytest

        def test_it(clock):
            print("\\nsaw", clock.mode, clock.now().year, random.random())

        @pytest.mark.clock("frozen")
        def test_marked():
            assert time.time() == time.time()
        """,
    )

    def saw(settings, **variables):
        plain.configure(f"[tool.hermetic]\n{settings}")
        return plain.pytest("-s", **variables).expect(2).stdout.split("saw ")[1].split()[:3]

    usual = saw('clock = "ticking"\nnow = 2040-06-01T00:00:00Z')
    assert usual[:2] == ["ticking", "2040"]
    other = saw('now = "2040-06-01T00:00:00Z"', HERMETIC_NOW="1999-06-01T00:00Z", HERMETIC_SEED="7")
    assert other[:2] == ["frozen", "1999"]
    assert usual[2] != other[2] == saw('clock = "real"\nseed = 7')[2]
    for variables in ({"HERMETIC_NOW": "2030-01-01"}, {"HERMETIC_SEED": "-1"}):
        assert next(iter(variables)) in plain.pytest(**variables).refused("X_CONFIG_INVALID").output


@pytest.mark.parametrize("workers", [*in_full("-n0"), "-n1"])
def test_a_suites_own_time_libraries_keep_working(plain, workers):
    suite(
        plain,
        """
        import datetime as dt
        import freezegun, time_machine as tm

        def test_travel():
            with tm.travel(datetime(1985, 10, 26, tzinfo=UTC), tick=False) as traveller:
                traveller.shift(86400)
                assert dt.date.today() == dt.date(1985, 10, 27)
            assert elapsed() == timedelta()

        def test_its_fixture(time_machine):
            time_machine.move_to(0, tick=False)
            assert time.time() == 0

        def test_freezegun():
            with freezegun.freeze_time("2012-01-14"):
                assert dt.datetime.now().year == 2012
            assert elapsed() == timedelta()
        """,
    )
    plain.plugins("time_machine")
    plain.pytest(workers).expect(passed=3)


def test_children_share_the_clock_and_the_seed(plain):
    plain.write(
        "child.py",
        """
        import random, sys, time, uuid

        assert "pytest" not in sys.modules
        for line in sys.stdin:
            time.sleep(float(line))
            print(time.time(), uuid.uuid4(), random.random(), flush=True)
        """,
    )
    suite(
        plain,
        """
        import multiprocessing, random, subprocess, sys, uuid

        def ask(child, sleep=0):
            print(sleep, file=child.stdin, flush=True)
            now, *drawn = child.stdout.readline().split()
            print("drew", *drawn)
            return round(float(now) - time.time(), 3)

        @pytest.mark.parametrize("env", [None, {}])
        def test_subprocess(clock, env):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            for _ in range(2):
                with subprocess.Popen([sys.executable, "child.py"], env=env, **pipes) as child:
                    assert ask(child, 0.01) == 0.01
                    clock.advance("3d")
                    assert ask(child) == 0

        def draw():
            return time.time(), uuid.uuid4(), random.random()

        @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
        @pytest.mark.parametrize("method", ["fork", "spawn"])
        def test_multiprocessing(clock, method):
            with multiprocessing.get_context(method).Pool(1) as pool:
                clock.advance("1d")
                now, *drawn = pool.apply(draw)
            assert now == time.time()
            print("drew", *(drawn if method == "fork" else drawn[:0]), *draw()[1:])
        """,
    )
    first, second = (
        [line for line in plain.pytest("-rP").expect(4).stdout.splitlines() if line[:5] == "drew "]
        for _ in range(2)
    )
    values = [value for line in first for value in line.split()[1:]]
    assert len(set(values)) == len(values) == 22
    assert first == second


def test_the_secret_key_is_supplied_only_where_there_is_none(plain):
    plain.write("test_it.py", "import os\ndef test_it(): assert 0, os.getenv('SECRET_KEY')")
    assert "AssertionError: hermetic-throwaway" in plain.pytest().stdout
    assert "AssertionError: own" in plain.pytest(SECRET_KEY="own").stdout
    (plain.root / ".env").write_bytes(b"\xef\xbb\xbfsecret_key = theirs\r\n")
    assert "AssertionError: None" in plain.pytest().stdout
