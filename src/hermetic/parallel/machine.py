"""The cores and the memory that test runs may use here."""

import os
from dataclasses import dataclass

import psutil

GIB = 2**30


@dataclass(frozen=True)
class Budget:
    cores: int
    memory: int
    """Bytes, for all the runs on this machine together."""


def budget() -> Budget:
    return Budget(os.cpu_count() or 1, max(int(2.75 * GIB), psutil.virtual_memory().total // 4))
