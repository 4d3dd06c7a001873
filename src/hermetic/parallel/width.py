"""How many workers a run gets, and why."""

from dataclasses import dataclass

from hermetic.config import Config
from hermetic.parallel.machine import Budget
from hermetic.parallel.shards import Shard


@dataclass(frozen=True)
class Width:
    count: int
    why: str


def worker_size(config: Config) -> int:
    return 2**29


def capacity(budget: Budget, size: int) -> int:
    return max(1, min(budget.cores, budget.memory // size))


def choose(config: Config, kind: str | None, arguments: list[str], shard: Shard | None) -> Width:
    return Width(1, "")
