import json
import random
from collections import Counter

import pytest

from hermetic import cache
from hermetic.config import TEST_TYPES
from hermetic.parallel import shards, timings
from hermetic.parallel.backlog import Backlog, Entry
from hermetic.plugin.results import Results


def suite(draw):
    entries = []
    for file in map(str, range(draw.randint(1, 12))):
        whole, seconds = draw.random() < 0.4, draw.random()
        entries += [
            Entry(file, file if whole else f"{file}::{n}", seconds)
            for n in range(draw.randint(1, 30))
        ]
    return entries


def test_shards_are_complete_balanced_and_the_same_in_any_order():
    for draw in map(random.Random, range(200)):
        groups, count = [entry.group for entry in suite(draw)], draw.randint(1, 9)
        places = shards.assign(groups, count)
        assert places == shards.assign(draw.sample(groups, len(groups)), count)
        loads = [sum(places[group] == n for group in groups) for n in range(1, count + 1)]
        assert sum(loads) == len(groups)
        assert max(loads) - min(loads) <= max(Counter(groups).values())


def test_the_backlog_gives_each_test_once_with_its_group_and_the_slowest_file_first():
    for draw in map(random.Random, range(200)):
        entries, workers, pieces = suite(draw), draw.randint(1, 8), []
        backlog = Backlog(entries)
        while backlog:
            pieces.append(backlog.take(workers))
        assert sorted(test for piece in pieces for test in piece) == list(range(len(entries)))
        placed = {(entries[test].group, n) for n, piece in enumerate(pieces) for test in piece}
        assert len(placed) == len({entry.group for entry in entries})
        costs = Counter()
        for entry in entries:
            costs[entry.file] += entry.seconds
        assert entries[pieces[0][0]].file == max(costs, key=costs.get)
        assert Backlog(entries, in_order=True).take(workers)[0] == 0


def test_types_and_shards_cover_the_suite_and_are_counted(project):
    project.configure('[tool.hermetic]\nkeep_rows = ["test_rows.py"]')
    project.write(
        "conftest.py",
        """
        import pytest

        def pytest_collection_modifyitems(items):
            for item in items:
                if item.name == "test_marked_late":
                    item.add_marker(pytest.mark.e2e)
        """,
    )
    four = "import pytest\n@pytest.mark.parametrize('n', range(4))\ndef test_it(n): pass\n"
    project.write("test_rows.py", four)
    project.write("test_clock.py", four + "pytestmark = pytest.mark.clock('ticking')")
    project.write("test_free.py", four)
    project.write(
        "test_types.py",
        """
        import pytest

        def test_marked_late(): pass

        @pytest.mark.job
        @pytest.mark.live
        def test_both(): pass
        """,
    )

    def run(kind, shard, *more, passed):
        options = (f"--hermetic-type={kind}", f"--hermetic-shard={shard}", "-rp", *more)
        done = project.pytest("--hermetic-report=report.json", *options).expect(passed=passed)
        names = {line.split()[1] for line in done.stdout.splitlines() if line.startswith("PASSED")}
        return names, json.loads((project.root / "report.json").read_text())

    first, one = run("unit", "1/2", "--hermetic-shuffle=3", passed=6)
    second, two = run("unit", "2/2", "-n1", passed=6)
    assert len(first | second) == 12
    assert sorted(Counter(name.partition("::")[0] for name in first).values()) == [2, 4]
    assert one == two
    assert one["types"] == dict.fromkeys(TEST_TYPES, 0) | {"unit": 12, "e2e": 1, "live": 1}
    assert [one[key] for key in ("total", "selected", "finished", "deselected")] == [12, 6, 6, 0]

    _, fewer = run("unit", "1/2", "-k", "not test_free", passed=4)
    assert (fewer["collected"], fewer["deselected"]) == (one["collected"], 2)
    _, idle = run("live", "2/2", passed=0)
    assert (idle["total"], idle["selected"]) == (1, 0)
    assert idle["collected"] != one["collected"]
    project.pytest("--hermetic-shard=3/2").refused("X_CONFIG_INVALID")


def test_timings_add_up_by_path_and_damage_means_none(tmp_path, monkeypatch):
    monkeypatch.setenv("HERMETIC_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "t").mkdir()
    for name in ("t/a.py", "t/b.py", "top.py"):
        (tmp_path / name).touch()
    timings.record(timings.Timings(tmp_path, {"unit": {"t/a.py": 1, "gone.py": 9}}, 0.5, 100))
    timings.record(timings.Timings(tmp_path, {"unit": {"top.py": 4}, "job": {"t/b.py": 2}}))
    saved = timings.load(tmp_path)
    assert (saved.startup, saved.worker_size) == (0.5, 100)
    assert (saved.seconds("unit"), saved.seconds(None), saved.seconds("e2e")) == (5, 7, None)
    assert saved.seconds(None, [tmp_path / "t", "t/a.py::test_x"]) == 3
    assert saved.seconds("unit", ["top.py", "new.py"]) is None

    path = cache.project_folder(tmp_path) / "timings.json"
    good = path.read_text()
    edits = [('"format": 1', '"format": 2'), ("0.5", "NaN"), ("100", '"x"'), (": 4", ": -4")]
    for damaged in (good[:30], "[]", "[" * 100_000, *(good.replace(*edit) for edit in edits)):
        path.write_text(damaged)
        assert timings.load(tmp_path) == timings.Timings(tmp_path)


def test_a_tests_reports_share_their_keywords_only_while_those_are_equal():
    def report(when, **keywords):
        return pytest.TestReport("a.py::a", ("a.py", 1, "a"), keywords, "passed", None, when)

    reports = [report("setup", a=1), report("call", a=1), report("teardown", a=1, added=1)]
    results = Results(None)
    for each in reports:
        results.pytest_runtest_logreport(each)
    assert reports[0].keywords is reports[1].keywords
    assert reports[2].keywords == {"a": 1, "added": 1}
