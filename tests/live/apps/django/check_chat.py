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


def test_djangos_login(subscribe):
    from django.contrib.auth.models import User
    from django.core.management import call_command

    call_command("migrate", verbosity=0)
    for name in ("ada", "bob"):
        mine = subscribe.as_(User.objects.create(username=name)).websocket("/mine")
        assert mine.rows() == [{"id": name}]
    with pytest.raises(hermetic.HermeticError, match="X_LIVE_REFUSED"):
        subscribe.websocket("/mine")


def test_another_site_is_refused(subscribe):
    with pytest.raises(hermetic.HermeticError, match="X_LIVE_REFUSED"):
        subscribe.websocket("/notes", headers={"Origin": "https://other.test"})


def test_a_streaming_response(subscribe):
    assert subscribe.events("/stream").snapshots() == [[]]
    with pytest.raises(ZeroDivisionError):
        subscribe.events("/crash")
