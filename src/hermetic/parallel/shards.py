"""Split a suite between machines."""

import re

from hermetic.errors import HermeticError

Shard = tuple[int, int]
"""Its number, from 1, and how many there are."""
MOST = 1000


def parse(given: str) -> Shard:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", given.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MOST:
        cause = f"--shard must be I/N, with 1 <= I <= N <= {MOST}, not {given[:40]!r}"
        raise HermeticError("X_CONFIG_INVALID", cause, "write --shard 1/2")
    return int(found[1]), int(found[2])
