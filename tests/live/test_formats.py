"""The readers, on seeded input."""

import random

import pytest

from hermetic.live.events import Parser
from hermetic.live.reading import Arrival, View, decoded

ROW = {"id": 1, "title": "a"}


def view(*messages, event="", **options):
    made = View(options.get("read"), options.get("key", "id"))
    for message in messages:
        made.take(Arrival(message, event))
    return made


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_events_are_the_same_wherever_the_stream_is_cut(end):
    lines = ["\ufeff: hi", "id: 7", "event: add", 'data: {"a":', 'data:"é"}', "", "data", ""]
    stream = end.join([*lines, "id: 8", "", "id: 9", "data: cut short", ""]).encode()
    draw = random.Random(1)
    for _ in range(100):
        cuts = sorted(draw.sample(range(len(stream)), draw.randrange(40)))
        parser = Parser(None)
        chunks = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        found = [arrival for chunk in chunks for arrival in parser.feed(chunk)]
        assert found == [Arrival({"a": "é"}, "add", "7"), Arrival("", "", "7")]
        assert parser.last_id == "8"


@pytest.mark.parametrize(
    "message",
    [
        ROW,
        [ROW],
        {"rows": [ROW]},
        {"type": "snapshot", "data": [ROW]},
        {"op": "insert", **ROW},
        {"type": "note.created", "id": "an event's own", "data": ROW},
        {"patches": [{"op": "update", "row": ROW}]},
    ],
)
def test_the_usual_shapes(message):
    read = view("ping", {"type": "keep-alive", "at": 3}, {"lsn": 4}, message)
    assert (read.problem, [(p.kind, p.row) for p in read.patches]) == (None, [("insert", ROW)])


@pytest.mark.parametrize(
    "message", ["Top secret.", {"note": ROW}, [1], {"type": "ping", "note": ROW}, b"\0"]
)
def test_what_is_not_understood_is_not_passed_over(message):
    assert view(message).problem.code == "X_LIVE_MESSAGE_UNREAD"


def test_a_removal_is_told_by_a_field_or_by_the_event():
    assert view([ROW], {"action": "NOTE_DELETED", "id": 1}).patches[-1].row["title"] == "a"
    assert view([ROW], {"id": 1}, event="delete").rows == {}


def test_json_that_is_too_deep_stays_text():
    assert decoded("[" * 100_000) == "[" * 100_000


def test_patches_lead_from_each_list_to_the_next():
    draw, read, held = random.Random(2), view(), {}
    for _ in range(200):
        rows = [{"id": n, "v": draw.randrange(2)} for n in draw.sample(range(6), draw.randrange(6))]
        read.patches.clear()
        read.take(Arrival(rows))
        for patch in read.patches:
            assert held.pop(patch.row.id, None) == (
                patch.row if patch.kind == "delete" else patch.before
            )
            if patch.kind != "delete":
                held[patch.row.id] = patch.row
        assert held == {row["id"]: row for row in rows}
