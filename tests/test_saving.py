import os
import resource

import pytest

from hermetic import saving


def test_a_file_keeps_its_mode_and_its_link(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o750)
    (link := tmp_path / "link").symlink_to(real)
    saving.replace(link, b"new")
    assert (real.read_text(), real.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o750,
        True,
    )


def test_a_write_that_fails_leaves_the_old_content(tmp_path, monkeypatch):
    (path := tmp_path / "kept").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 22, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            saving.replace(path, bytes(1 << 23))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write anything.
    with pytest.raises(PermissionError):
        saving.replace(path, b"new")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "old")]
