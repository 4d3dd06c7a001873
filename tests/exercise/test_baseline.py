"""The baseline of known findings, and the page that shows them."""

import random

import pytest
from exercise.pages import Parsed

from hermetic.errors import HermeticError
from hermetic.exercise import baseline, page
from hermetic.exercise.report import Report
from hermetic.exercise.results import Finding, Pass, Record


def passed(found, names=None):
    """A pass that found these keys, by subject."""
    records = [
        Record(name, findings=[Finding(name, "plans", "X_A", key, key, key, key) for key in keys])
        for name, keys in found.items()
    ]
    return Pass(0, [], whole=names is None, names=names or list(found), records=records)


def red(entries, result):
    return [(f.subject, f.code) for f in baseline.judge(entries, result).red]


def awkward(draw):
    parts = [
        '"',
        "'",
        "\\",
        "]",
        "é",
        "🙂",
        "\x7f",
        "=",
        "#",
        ".",
        "<i>",
        "</script>",
        "&amp;",
        "a",
    ]
    return "".join(draw.choices(parts, k=draw.randint(1, 8)))


@pytest.mark.parametrize("seed", range(10))
def test_any_text_stays_text_in_the_baseline_and_the_page(tmp_path, seed):
    draw = random.Random(seed)
    result = passed({f"GET /{awkward(draw)}": {awkward(draw), awkward(draw)} for _ in range(5)})
    reason = f"{awkward(draw)}\n"
    entries = baseline.accept(tmp_path, {}, result, reason)
    assert baseline.read(tmp_path) == entries
    assert red(entries, result) == []
    for known in ({}, entries):
        shown = Parsed(page.render(Report(result, baseline.judge(known, result)), "<i>"))
        assert all(finding.key in shown.text for finding in result.findings)
        assert shown.values("data-name") == [name.lower() for name in result.names]
        assert [tag for tag, _ in shown.tags].count("script") == 1
        assert not shown.values("src")
        assert set(shown.values("href")) <= {"data:,", *(f"#{id}" for id in shown.values("id"))}
    assert reason in shown.text


def test_the_baseline_changes_by_single_lines_and_only_for_what_ran(tmp_path):
    def lines():
        return set((tmp_path / baseline.FILE).read_text().splitlines())

    entries = baseline.accept(tmp_path, {}, passed({"GET /a": "xy", "GET /b": "z"}), "old")
    before = lines()
    part = passed({"GET /a": "xw"}, ["GET /a", "GET /b"])
    assert red(entries, part) == [("GET /a", "X_A"), ("GET /a", "X_BASELINE_STALE")]
    entries = baseline.accept(tmp_path, entries, part, "new")
    assert lines() ^ before == {'"X_A y" = "old"', '"X_A w" = "new"'}
    assert red(entries, passed({"GET /a": "xw"})) == [("app", "X_BASELINE_STALE")]
    cut_short = passed({"GET /a": "x", "GET /b": "z"})
    cut_short.records[0].complete = False
    assert red(entries, cut_short) == []
    fewer_draws = passed({"GET /a": "", "GET /b": ""})
    fewer_draws.options = ["--runs", "1"]
    assert red(entries, fewer_draws) == []


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"version = 2", "has version 2"),
        (b"", "has version None"),
        (b"version = 1\n<<<<<<< ours", "cannot be read as TOML"),
        (b'version = 1\n["GET /a"]\nX_A = 1', "other than reasons"),
        ("version = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_baseline_that_cannot_be_read_is_refused(tmp_path, content, problem):
    (tmp_path / baseline.FILE).write_bytes(content)
    with pytest.raises(HermeticError, match=f"X_BASELINE_INVALID.*{problem}"):
        baseline.read(tmp_path)


def test_a_baseline_may_start_with_a_byte_order_mark(tmp_path):
    text = 'version = 1\r\n["GET /a"]\r\n"X_A x" = "why"\r\n'
    (tmp_path / baseline.FILE).write_bytes(text.encode("utf-8-sig"))
    assert baseline.read(tmp_path) == {("GET /a", "X_A x"): "why"}
