"""hermetic test --repeat, --shuffle and --replay"""

import json
import shlex

import pytest

FLAKY = """
    import pytest

    ran = []

    @pytest.mark.parametrize("name", {"a", "b", "c", "d", "e", "f"})
    def test_it(name):
        ran.append(name)
        assert len(ran) < 3 or ran != sorted(ran) and sorted(ran) != ran[::-1] and ran[-1] > ran[0], ran
"""


@pytest.mark.parametrize("workers", ["1", "2"])
def test_the_printed_command_replays_the_failing_order(plain, workers):
    plain.write("test_it.py", FLAKY)
    options = ("--repeat", "50", "--shuffle", "--workers", workers, "--seed", "5", "--json")
    run = plain.hermetic("test", *options, "--", "test_it.py")
    found, command = run.json["findings"][0], run.json["data"]["replay"]
    assert (run.status, command in run.stderr) == (1, True)
    again = plain.hermetic("test", "--json", *shlex.split(command)[2:])
    assert again.json["findings"] == [found]
    assert "seed 5" in again.stderr


def test_green_rounds_run_in_new_orders_with_files_kept_together(plain):
    for name in "ab":
        plain.write(f"test_{name}.py", "".join(f"def test_{n}(): pass\n" for n in range(8)))
    run = plain.hermetic("test", "--repeat", "2", "--shuffle", "--", "-v")
    ran = [line.split()[0] for line in run.stdout.splitlines() if "PASSED" in line]
    assert (run.status, len(ran), ran[:16] == ran[16:]) == (0, 32, False)
    assert all(len({name[:9] for name in ran[n : n + 8]}) == 1 for n in range(0, 32, 8))


@pytest.mark.parametrize(
    "content",
    [
        "[]",
        "{",
        json.dumps(
            {"format": 1, "seed": 0, "now": "2030-01-01T00:00Z", "hash_seed": None, "tests": ["x"]}
        ),
    ],
)
def test_a_replay_that_cannot_be_used(plain, content):
    plain.write("replay.json", content)
    assert plain.hermetic("test", "--replay", "replay.json").refused("X_CONFIG_INVALID").status == 2
