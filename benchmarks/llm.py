"""What the `llm` fixture and a scripted call cost, beside respx."""

from workload import figures, median, report, rounds

# It runs under hermetic for our figures, and under bare pytest for respx's.
CALLS = """
import json, os, statistics, time
import httpx, pytest, respx

URL = "https://api.openai.com/v1/chat/completions"
ASKED = {"model": "m", "messages": [{"role": "user", "content": "Say something. " * 40}]}
MESSAGE = {"role": "assistant", "content": "Something."}
ANSWER = {"id": "1", "object": "chat.completion", "choices": [{"index": 0, "message": MESSAGE}]}
COUNT, OURS, ended, figures = 300, os.environ["OURS"], [], {}

@pytest.fixture
def peer():
    with respx.mock(assert_all_called=False) as router:
        yield router

def script(request, count):
    if OURS:
        request.getfixturevalue("llm").script(*["Something."] * count)
    else:
        request.getfixturevalue("peer").post(URL).respond(json=ANSWER)

def gaps(times):
    return statistics.median(b - a for a, b in zip(times, times[1:])) * 1000

@pytest.mark.parametrize("n", range(2 * COUNT))
def test_fixture(request, n):
    if n >= COUNT:
        script(request, 1)
    ended.append(time.perf_counter())

def test_call(request):
    script(request, COUNT)
    times = []
    with httpx.Client() as client:
        for _ in range(COUNT):
            assert client.post(URL, json=ASKED).json()["choices"][0]["message"]["content"]
            times.append(time.perf_counter())
    figures["the fixture, added to a test"] = gaps(ended[COUNT:]) - gaps(ended[:COUNT])
    figures["its first use in a process"] = (ended[COUNT] - ended[COUNT - 1]) * 1000
    figures["a call by httpx"] = gaps(times)
    with open("figures", "w") as file:
        json.dump(figures, file)
"""


def main():
    pairs = [
        (figures(CALLS, OURS="yes"), figures(CALLS, ours=False, OURS="")) for _ in range(rounds(3))
    ]
    for name in pairs[0][0]:
        ours, peer = (median(pair[side][name] for pair in pairs) for side in (0, 1))
        report(f"llm: {name}", ours, "ms", "at most 10" * ("call" not in name))
        report("  respx, with an answer written by hand", peer, "ms")
