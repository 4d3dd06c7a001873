"""A mocked request beside responses and respx, and what the seal costs. In a network namespace."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from workload import median, per_test, report, timed, write_project

from hermetic.children import Outside

ROUNDS = 5
OFFLINE = Path(__file__).parents[1] / "scripts" / "offline.py"

# It runs under hermetic for our figures, and under bare pytest for the peers'.
REQUESTS = """
import contextlib, json, os, statistics, time
import httpx, requests, responses, respx

URL, ANSWER = "https://api.vendor.test/v1/things", {"id": 1, "note": "x" * int(os.environ["SIZE"])}

def cost(send, count):
    times = []
    for _ in range(count):
        started = time.perf_counter()
        assert send(URL, json={"a": 1}).json()["id"] == 1
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000

def test_it(request):
    with contextlib.ExitStack() as stack:
        if os.environ["OURS"]:
            import hermetic
            request.getfixturevalue("network").mock(f"POST {URL}", hermetic.Response(json=ANSWER))
        else:
            stack.enter_context(responses.RequestsMock()).post(URL, json=ANSWER)
            stack.enter_context(respx.mock()).post(URL).respond(json=ANSWER)
        figures = {
            "requests.Session": cost(requests.Session().post, 400),
            "httpx.Client": cost(httpx.Client().post, 400),
            "requests.post": cost(requests.post, 40),
            "httpx.post": cost(httpx.post, 15),
        }
    with open("figures", "w") as file:
        json.dump(figures, file)
"""
QUERIES = """
import json, os, statistics, time
import psycopg

def test_it():
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection:
        times = []
        for _ in range(20):
            started = time.perf_counter()
            for _ in range(500):
                connection.execute("select %s", [1])
            times.append((time.perf_counter() - started) * 2)
    with open("figures", "w") as file:
        json.dump(statistics.median(times), file)
"""
EMPTY = "import pytest\n@pytest.mark.parametrize('n', range(2000))\ndef test_it(n): pass"
# The baseline: hermetic with the seal's part of its start-up and hooks taken out.
UNSEALED = """
from hermetic import sandbox
from hermetic.network import sealing
from hermetic.plugin import network, startup

sandbox.Sandbox.seal = sandbox.Sandbox._turn_gate = lambda *_: None
sealing.note_foreign_ports = lambda _: {}
startup._no_kernel_layer = lambda _: "off"
for name in [name for name in vars(network.Seal) if name.startswith("pytest_")]:
    delattr(network.Seal, name)
"""


def run(root, test, *plugins, **variables):
    (root / "test_it.py").write_text(test)
    command = [sys.executable, "-m", "pytest", "-q", *(f"-p{name}" for name in plugins)]
    variables = Outside(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **variables)
    subprocess.run(command, cwd=root, env=variables, check=True, stdout=subprocess.DEVNULL)
    return json.loads((root / "figures").read_text()) if "figures" in test else None


def requests(root, size):
    rounds = [
        [
            run(root, REQUESTS, *plugins, OURS="".join(plugins), SIZE=str(size))
            for plugins in (["hermetic.plugin"], [])
        ]
        for _ in range(3)
    ]
    targets = {
        "requests.Session": "at most 2",
        "httpx.Client": "at most 2",
        "httpx.post": "at most 0.5",
    }
    for name in rounds[0][0]:
        ours, peer = (median(figures[side][name] for figures in rounds) for side in (0, 1))
        report(
            f"{name}, an answer of {size:,} bytes",
            ours,
            "ms",
            "" if name in targets else "at most 3",
        )
        report(
            f"  over {'respx' if 'httpx' in name else 'responses'}",
            ours / peer,
            "x",
            targets.get(name, ""),
        )


def beside_unsealed(measure, rounds=ROUNDS):
    pairs = [
        (measure("hermetic.plugin"), measure("unsealed", "hermetic.plugin")) for _ in range(rounds)
    ]
    return map(median, zip(*pairs, strict=True))


def main():
    if not os.environ.get("IN_A_NAMESPACE"):
        command = [
            "unshare",
            "--net",
            sys.executable,
            OFFLINE,
            sys.executable,
            Path(__file__).parent,
            "network",
        ]
        if os.geteuid():
            command[1:1] = ["--map-current-user", "--keep-caps"]
        subprocess.run(command, env=os.environ | {"IN_A_NAMESPACE": "1"}, check=True)
        return
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "pyproject.toml").write_text("[tool.hermetic]")
        (root / "unsealed.py").write_text(UNSEALED)
        for size in (20, 100_000):
            requests(root, size)
        sealed, unsealed = beside_unsealed(
            lambda *plugins: timed(lambda: run(root, "def test_it(): pass", *plugins)), 11
        )
        report("the seal, added to start-up", sealed - unsealed, "ms", "at most 50")
        sealed, unsealed = beside_unsealed(lambda *plugins: per_test(root, "", EMPTY, plugins))
        report("the seal, added to a test", sealed - unsealed, "ms", "at most 0.1")
        (root / "conftest.py").unlink()
        write_project(root, "")
        sealed, unsealed = beside_unsealed(lambda *plugins: run(root, QUERIES, *plugins), 7)
        report(
            "the seal, added to a Postgres query", (sealed / unsealed - 1) * 100, "%", "at most 5"
        )
