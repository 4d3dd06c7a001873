"""Split a suite between machines."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable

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


def assign(groups: Iterable[str], count: int) -> dict[str, int]:
    """Each group's shard, given the group of every test in any order.

    Two shards differ by no more tests than the largest group has.
    """
    loads = [(0, number) for number in range(1, count + 1)]
    shards = {}
    for group, size in sorted(Counter(groups).items(), key=lambda pair: (-pair[1], pair[0])):
        load, shards[group] = loads[0]
        heapq.heapreplace(loads, (load + size, shards[group]))
    return shards
