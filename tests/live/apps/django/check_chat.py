import chat
import pytest

import hermetic


def test_a_group_reaches_both_tabs(subscribe, api):
    tabs = [subscribe.websocket("/notes") for _ in range(2)]
    for _ in range(12):
        api.post("/write")
    for tab in tabs:
        assert [patch.row.id for patch in tab.patches()] == list(range(1, 13))
        tab.close()
    assert not chat.get_channel_layer().groups


def test_another_site_is_refused(subscribe):
    with pytest.raises(hermetic.HermeticError, match="X_LIVE_REFUSED"):
        subscribe.websocket("/notes", headers={"Origin": "https://other.test"})


def test_a_streaming_response(subscribe):
    assert subscribe.events("/stream").snapshots() == [[]]
    with pytest.raises(ZeroDivisionError):
        subscribe.events("/crash")
