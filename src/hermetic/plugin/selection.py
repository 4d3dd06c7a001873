"""Match tests against the paths and node ids that the configuration lists."""

import os
from collections.abc import Sequence
from pathlib import Path

import pytest

from hermetic.plugin.order import steady_id


def listed(item: pytest.Item, root: Path, entries: Sequence[str]) -> str | None:
    """The first entry that covers the test. They are relative to the project's folder."""
    if not entries:
        return None
    _, mark, within = steady_id(item).partition("::")
    name = f"{os.path.relpath(item.path, root)}{mark}{within}"
    for entry in entries:
        start = entry.removeprefix("./").rstrip("/")
        if start in (name, ".") or name.startswith((f"{start}/", f"{start}::", f"{start}[")):
            return entry
    return None
