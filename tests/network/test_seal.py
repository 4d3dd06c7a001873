"""Nothing leaves, as judged by what the servers of world.py received."""

import json
import os
import re

import pytest
from network.namespace import WITHOUT_POWERS
from projects import in_full

CASES, NATIVE_CASES = 63, 10
POWERLESS = [*WITHOUT_POWERS, "--bounding-set=-all"] if os.geteuid() == 0 else []
YAMA = "mount -t tmpfs none /proc/sys/kernel; cd /proc/sys/kernel; mkdir yama; echo 1 > yama/ptrace_scope"


def findings(project, *arguments, **variables):
    run = project.pytest("--hermetic-report=report.json", "-rN", *arguments, **variables)
    return run, json.loads((project.root / "report.json").read_text())["findings"]


def test_each_way_out_does_lead_out_without_the_seal(project):
    project.copy("ways_out.py", "test_it.py")
    assert "NOT SEALED" in project.pytest(HERMETIC_ALLOW_NET="1").expect(passed=CASES).stdout


@pytest.mark.parametrize("layers", ["both", "python"])
def test_each_way_out_is_sealed_and_fails_its_test(project, layers):
    project.copy("ways_out.py", "test_it.py")
    failed, selection = CASES, []
    if layers == "python":
        project.configure("[tool.hermetic]\nkernel_seal = false")
        failed, selection = failed - NATIVE_CASES, ["-k", "not native"]
    run, found = findings(project, *selection)
    run.expect(failed=failed)
    assert project.arrivals == []
    assert ("open to native clients" in run.stdout) == (layers == "python")
    assert {finding["code"] for finding in found} == {"X_TEST_NETWORK_SEALED"}
    assert [f for f in found if not re.search(r"\.outside\.test|198\.51\.100\.7", f["cause"])] == []
    assert [f for f in found if not re.search(r"test_it\.py:\d+$|child_python", f["at"])] == []


def test_the_report_has_the_request_the_line_and_a_fix_that_works(project):
    source = """
        import hermetic, pytest, requests

        def test_it(network):
            {}
            try:
                requests.post("https://me:{{0}}@api.vendor.test/v1/a?api_key={{0}}".format("hunter" + "2"))
            except requests.ConnectionError:
                print("the ordinary failure")

        def test_its_own_error_leads():
            with pytest.raises(requests.ConnectionError):
                requests.get("http://api.vendor.test")
            assert 1 == 2
    """
    project.write("test_it.py", source.format("pass"))
    run, [finding, *_] = findings(project)
    assert finding["cause"].startswith("POST https://api.vendor.test/v1/a?api_key=*** is neither")
    assert finding["at"].endswith("test_it.py:7")
    assert "the ordinary failure" in run.stdout
    assert "hunter2" not in run.output
    assert run.stdout.index("assert 1 == 2") < run.stdout.index("GET http://api.vendor.test/")
    project.write("test_it.py", source.format(finding["fix"]))
    project.pytest().expect(passed=1, failed=1)
    assert project.arrivals == []


def test_every_phase_is_sealed_and_named(project):
    project.write(
        "app.py",
        """
        import contextlib, socket

        def call(name):
            with contextlib.suppress(OSError):
                socket.create_connection((f"{name}.test", 7000))
        """,
    )
    project.write("test_imports.py", "import app; app.call('module')\ndef test_it(): pass")
    project.write(
        "test_it.py",
        """
        import app, pytest

        @pytest.fixture(scope="module")
        def wide():
            app.call("fixture")

        def test_it(wide): pass
        def test_next(wide): pass
        """,
    )
    output = project.pytest("--continue-on-collection-errors").expect(passed=1, errors=2).stdout
    assert re.search(r"module.test:7000.*\n.*while test_imports.py was imported", output)
    assert re.search(r'fixture.test:7000.*\n.*in the module fixture "wide"', output)

    project.write("conftest.py", "import app; app.call('conftest')")
    run = project.pytest("test_it.py::test_next")
    assert (run.status != 0, "while conftest or the app was imported" in run.output) == (True, True)

    project.write("conftest.py", "import app, atexit; atexit.register(app.call, 'exit')")
    project.write("test_it.py", "def test_it(): pass")
    run = project.pytest("test_it.py")
    assert (run.status, "1 passed" in run.stdout) == (1, True)
    assert re.search(r"exit.test:7000.*\n.*at exit", run.stderr)
    assert project.arrivals == []


LOCAL = """
    import asyncio, http.server, socket, subprocess, sys, threading, urllib.request
    import psycopg, pytest, uvloop

    def test_the_database_and_event_loops(db):
        async def query():
            async with await psycopg.AsyncConnection.connect(db.url) as connection:
                await connection.execute("select 1")
        asyncio.run(query()), uvloop.run(query())

    def test_own_servers(tmp_path):
        with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            server.bind(f"\\0{tmp_path}"[:100]), server.listen(), client.connect(server.getsockname())
        command = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            url = f"http://localhost:{child.stdout.readline().split()[5]}/"
            urllib.request.urlopen(url).close()
            subprocess.run(["curl", "-sSo/dev/null", url], check=True)
            child.kill()

    def test_a_closed_port_and_local_names():
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("localhost", 1))
        assert socket.getfqdn() and socket.gethostbyname("app.localhost") == "127.0.0.1"

    def test_finding_ones_own_address():
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect(("198.51.100.7", 7000))
            assert probe.getsockname()[0]

    def connect(port):
        socket.create_connection(("localhost", port)).close()

    def datagram():
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.connect(("198.51.100.7", 7000)), sock.send(b"x")

    def by_dnspython():
        import dns.resolver
        dns.resolver.resolve("vendor.test", "MX", lifetime=0.1)

    @pytest.mark.parametrize("way", [
        lambda: connect(6379), datagram, by_dnspython,
        lambda: socket.gethostbyaddr("198.51.100.7"),
        lambda: socket.getnameinfo(("198.51.100.7", 80), socket.NI_NAMEREQD),
        lambda: subprocess.run(["curl", "-s", "localhost:6379"]),
        lambda: subprocess.run(["curl", "-s", "local-resolver.test"]),
        lambda: subprocess.run(["bash", "-c", "echo > /dev/udp/198.51.100.7/7000"]),
        lambda: subprocess.run("(setsid curl -s 198.51.100.7:7000 &) | cat", shell=True),
    ])
    def test_refused(way):
        try:
            way()
        except Exception:
            pass
"""


@pytest.mark.parametrize("workers", [*in_full("-n0"), "-n2"])
def test_what_is_local_passes_and_what_is_someone_elses_does_not(project, workers):
    project.configure("[tool.hermetic.database]")
    project.write("test_it.py", LOCAL)
    run = project.pytest(workers, WORLD_RESOLVER="127.0.0.53", http_proxy="http://localhost:6379")
    run.expect(passed=4, failed=9)
    assert project.arrivals == []
    assert "this run did not start the server there" in run.stdout
    assert "a lookup of vendor.test (MX)" in run.stdout
    assert "a lookup of local-resolver.test by curl" in run.stdout


def test_allow_and_refuse(project):
    project.configure("""
        [tool.hermetic]
        allow = ["LocalHost:6379"]
        refuse = ["github.test"]
    """)
    project.write(
        "test_it.py",
        """
        import asyncio, socket, subprocess
        import aiohttp, httpx, pytest, requests, uvloop

        pool = requests.Session()

        def test_configured():
            socket.create_connection(("127.0.0.1", 6379)).close()
            with pytest.raises(requests.ConnectionError):
                requests.get("https://github.test/")
            assert subprocess.call(["curl", "-s", "github.test"])

        def test_a_name_whose_address_changes(network):
            network.allow("moving.vendor.test:443")
            seen = {httpx.get("https://moving.vendor.test/").json()["at"] for _ in range(4)}
            assert len(seen) == 2

            async def get():
                async with aiohttp.ClientSession() as session:
                    await (await session.get("https://moving.vendor.test/")).read()
            uvloop.run(get())

        def test_a_pool_and_a_child(network):
            network.allow("api.vendor.test")
            assert pool.get("https://api.vendor.test/pooled").ok
            subprocess.run(["curl", "-sS", "https://api.vendor.test/curl"], check=True)
            assert [(r.method, r.outcome) for r in network.requests] == [("GET", "allowed")]

        def test_the_pool_in_the_next_test():
            pool.get("https://api.vendor.test/late")

        def test_another_port(network):
            network.allow("api.vendor.test:443")
            requests.get("http://api.vendor.test/port")

        def test_closes():
            pool.close()
        """,
    )
    run = project.pytest().expect(passed=4, failed=2)
    assert "GET https://api.vendor.test/late is neither" in run.stdout
    assert not re.search("github|late|port", " ".join(project.arrivals))
    assert "tcp 127.0.0.1:6379" in project.arrivals
    project.configure('[tool.hermetic]\nallow = ["https://vendor.test/path"]')
    project.pytest().refused("X_CONFIG_INVALID")


NATIVE = """
    import os, subprocess, sys

    def test_leaks():
        subprocess.call(["curl", "-s", "198.51.100.7:7000"])

    def test_nested(tmp_path):
        (tmp_path / "pyproject.toml").write_text('[tool.hermetic]\\nallow = ["198.51.100.7:80"]')
        (tmp_path / "test_inner.py").write_text(
            "import subprocess\\n"
            "def test_allowed(): subprocess.run(['curl', '-s', '198.51.100.7/inner'], check=True)\\n"
            "def test_leaks(): subprocess.call(['curl', '-s', '198.51.100.7:7000'])\\n"
        )
        inner = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)
        assert b"1 failed, 1 passed" in inner.stdout and b"by the kernel" in inner.stdout

    def test_where_the_supervisor_is():
        parent = open(f"/proc/{os.getppid()}/cmdline", "rb")
        with parent:
            assert (b"kernel.supervisor" in parent.read()) == ("YAMA" in os.environ)
"""


@pytest.mark.parametrize("machine", ["usual", "powerless", "yama"])
def test_the_kernel_layer_on_other_machines_and_under_nested_pytest(project, machine):
    project.write("test_it.py", NATIVE)
    project.prefix = [] if machine == "usual" else POWERLESS
    if machine == "yama":
        # Its setting alone is faked. What counts is that the supervisor is then an ancestor.
        project.environment["WORLD_SETUP"] = project.environment["YAMA"] = YAMA
    assert "198.51.100.7:7000 by curl" in project.pytest().expect(passed=2, failed=1).stdout
    assert project.arrivals == ["http GET 198.51.100.7/inner"]


def test_a_process_that_cannot_be_read_is_kept_in(project):
    project.prefix = POWERLESS
    project.write(
        "hidden.py",
        """
        import ctypes, socket
        ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
        socket.socket().connect(("198.51.100.7", 7000))
        """,
    )
    project.write(
        "test_it.py",
        "import subprocess, sys\ndef test_it(): subprocess.call([sys.executable, '-S', 'hidden.py'])",
    )
    assert "cannot read its memory" in project.pytest().expect(failed=1).stdout
    assert project.arrivals == []


def test_a_killed_supervisor_is_one_clear_error(project):
    project.write(
        "test_it.py",
        """
        import os, pathlib, socket, pytest

        @pytest.mark.parametrize("again", range(2))
        def test_it(again):
            for child in pathlib.Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
                os.kill(int(child), 9), os.waitpid(int(child), 0)
            socket.create_connection(("localhost", 1))
        """,
    )
    assert "X_TEST_SEAL_LOST" in project.pytest().expect(failed=1).stdout


def test_a_plugin_that_restores_connect_does_not_open_the_seal(project):
    project.configure("[tool.hermetic]\nkernel_seal = false")
    project.write(
        "test_it.py",
        """
        import _socket, contextlib, socket
        import hermetic, pytest, requests

        @pytest.mark.parametrize("again", range(2))
        def test_mocks_go_on(network, again):
            network.mock("https://api.vendor.test/", hermetic.Response(204))
            assert requests.get("https://api.vendor.test/").status_code == 204

        def test_the_real_connect():
            with socket.socket() as sock, contextlib.suppress(OSError):
                _socket.socket.connect(sock, ("198.51.100.7", 7000))
        """,
    )
    project.autoload()
    assert " socket-" in project.pytest().expect(passed=2, failed=1).stdout
    assert project.arrivals == []


def test_a_swallowed_connection_to_another_database_fails_its_test(project):
    project.configure("[tool.hermetic.database]")
    project.write(
        "test_it.py",
        """
        import psycopg, pytest

        def test_it():
            with pytest.raises(psycopg.OperationalError):
                psycopg.connect("postgresql://db.outside.test:7000/production")
        """,
    )
    assert "X_DB_FOREIGN" in project.pytest().expect(failed=1).stdout
    assert project.arrivals == []
