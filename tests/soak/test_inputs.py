"""Spoiled text and files get a result or a coded error, and long ones get it soon."""

import os
import random

import pytest
from soak import parsers

from hermetic import config, instants
from hermetic.api import documents
from hermetic.components import states
from hermetic.errors import HermeticError
from hermetic.evals import baselines
from hermetic.exercise import baseline
from hermetic.network import recordings
from hermetic.rendering import scripts
from hermetic.rendering.document import Document
from hermetic.verify import catalogs, committed

TEXTS = 20_000 if os.environ.get("HERMETIC_TEST_MAJORS") else 300
HEAD = "openapi: 3.1.0\n"


@pytest.mark.parametrize("parser", parsers.PARSERS, ids=lambda parser: parser.__name__)
def test_no_text_crashes_a_parser(parser):
    draw, samples = random.Random(0), parsers.PARSERS[parser]
    for sample in samples:
        parser(sample)
    for _ in range(TEXTS):
        parsers.feed(parser, parsers.spoiled(draw, samples))


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("pyproject.toml", config.read_pyproject),
        ("openapi.yaml", documents.read),
        (baseline.FILE, lambda path: baseline.read(path.parent)),
        ("scores.json", baselines.load),
        ("cassette.json", lambda path: recordings.load(path, "")),
        ("card.states.toml", states._parse),
    ],
)
def test_a_merge_conflict_is_named(tmp_path, name, read):
    (path := tmp_path / name).write_text("\n<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> other\n")
    with pytest.raises(HermeticError, match="merge conflict at line 2"):
        read(path)


def test_a_pointer_to_large_file_storage_is_named(tmp_path):
    (path := tmp_path / "a.json").write_text("version https://git-lfs.test/spec/v1\nsize 9\n")
    with pytest.raises(HermeticError, match="git lfs pull"):
        recordings.load(path, "")


def test_a_duration_of_a_million_spaces():
    with pytest.raises(HermeticError, match="is not a duration"):
        instants.duration(f"3{' ' * 10**6}d")


def test_a_recorded_stream_with_a_million_open_braces():
    line = "{" * 10**6
    scrubbed = parsers.SCRUBBER.text(f'{line}\ndata: {{"token": "t"}}', "text/event-stream")
    assert scrubbed == f'{line}\ndata: {{"token": "***"}}'


def test_a_script_at_no_address_cannot_be_had():
    page = Document('<base href="//[base"><script src="//[host]/a.js"></script>')
    found = scripts.sizes(page, "http://app.test/", lambda _: b"read")
    assert found == {"inline": 0, "//%5Bhost%5D/a.js": None}


def test_yaml_is_version_1_2_both_ways(tmp_path):
    (path := tmp_path / "a.yaml").write_text(
        f"{HEAD}x: [12:30, 007, =, no, 1_0, 1e3, -.5, 0x1f, TRUE]"
    )
    values = ["12:30", "007", "=", "no", "1_0", 1000.0, -0.5, 31, True]
    assert documents.read(path)["x"] == values
    document = {"openapi": "3.1.0", "x": [*values, "1e3", "tRue", 1e17, 1e-7, None]}
    path.write_bytes(committed.text(path.name, document))
    assert documents.read(path) == document


def test_yaml_merges_count_as_what_they_stand_for(tmp_path):
    def merged(times):
        lines = (f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(times))
        (path := tmp_path / "a.yaml").write_text(f"{HEAD}a0: &a0 {{x: 1}}\n{''.join(lines)}")
        return documents.read(path)

    assert merged(3)["a3"] == {"x": 1}
    with pytest.raises(HermeticError, match="more than 1,000,000 values"):
        merged(50)


def test_a_baseline_past_its_limits(tmp_path):
    (path := tmp_path / baseline.FILE).write_text(f"version = 1\n{'a.' * 10**6}a = 1")
    with pytest.raises(HermeticError, match="deeper than 32"):
        baseline.read(tmp_path)
    os.truncate(path, baseline.LARGEST + 1)
    with pytest.raises(HermeticError, match="larger than 4 MiB"):
        baseline.read(tmp_path)


def test_a_catalog_past_its_limit(tmp_path):
    (path := tmp_path / "fr.po").touch()
    os.truncate(path, catalogs.LARGEST + 1)
    with pytest.raises(HermeticError, match="larger than 16 MiB"):
        catalogs.Catalog(tmp_path, path.name)
