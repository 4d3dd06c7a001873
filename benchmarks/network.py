"""A mocked request beside responses and respx, and what the seal costs."""

import json

from workload import figures, median, per_test, project, report, rounds, run_pytest, write_project

# It runs under hermetic for our figures, and under bare pytest for the peers'.
REQUESTS = """
import contextlib, json, os
import httpx, requests, responses, respx, timing

URL, ANSWER = "https://api.vendor.test/v1/things", {"id": 1, "note": "x" * int(os.environ["SIZE"])}

def cost(send, count):
    def call():
        assert send(URL, json={"a": 1}).json()["id"] == 1
    return timing.race([call], count)[0]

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
import psycopg, pytest

@pytest.mark.deadline(60)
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


def requests(size):
    pairs = [
        [figures(REQUESTS, ours=ours, OURS="yes" * ours, SIZE=str(size)) for ours in (True, False)]
        for _ in range(rounds(3))
    ]
    targets = {
        "requests.Session": "at most 2",
        "httpx.Client": "at most 2",
        "httpx.post": "at most 0.5",
    }
    for name in pairs[0][0]:
        ours, peer = (median(pair[side][name] for pair in pairs) for side in (0, 1))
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


def beside_unsealed(measure, turns):
    pairs = [
        (measure("hermetic.plugin"), measure("unsealed", "hermetic.plugin")) for _ in range(turns)
    ]
    return map(median, zip(*pairs, strict=True))


def main():
    for size in (20, 100_000):
        requests(size)
    files = {"unsealed.py": UNSEALED, "test_it.py": "def test_it(): pass"}
    with project("[tool.hermetic]", files=files) as root:

        def query(*plugins):
            run_pytest(root, plugins)
            return json.loads((root / "figures").read_text())

        sealed, unsealed = beside_unsealed(lambda *plugins: run_pytest(root, plugins), 11)
        report("the seal, added to start-up", sealed - unsealed, "ms", "at most 50")
        sealed, unsealed = beside_unsealed(
            lambda *plugins: per_test(root, "", EMPTY, plugins), rounds(5)
        )
        report("the seal, added to a test", sealed - unsealed, "ms", "at most 0.1")
        (root / "conftest.py").unlink()
        write_project(root, "")
        (root / "test_it.py").write_text(QUERIES)
        sealed, unsealed = beside_unsealed(query, rounds(7))
        added = (sealed / unsealed - 1) * 100
        report("the seal, added to a Postgres query", added, "%", "at most 5")
