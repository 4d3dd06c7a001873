"""The cores and the memory that test runs may use here."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from hermetic.errors import HermeticError

GIB = 2**30
_LEAST = int(2.75 * GIB)
_UNITS = {"m": 2**20, "g": GIB, "t": 2**40}


@dataclass(frozen=True)
class Budget:
    cores: int
    memory: int
    """Bytes, for all the runs on this machine together."""


def budget(root: Path = Path("/")) -> Budget:
    """A quarter of the memory but at least 2.75 GiB, within three quarters of what can be had."""
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    cores, total = len(usable) or os.cpu_count() or 1, psutil.virtual_memory().total
    most = total
    for group in _cgroups(root):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if len(quota) == 2:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            most = min([most, *_numbers(group, name)])
    memory = min(max(_LEAST, total // 4), most * 3 // 4)
    return Budget(_given_cores() or cores, _given_memory() or memory)


def in_words(size: int) -> str:
    return f"{size / GIB:.3g} GiB" if size >= GIB else f"{size >> 20} MiB"


def _cgroups(root: Path) -> Iterator[Path]:
    """This process's and their ancestors. A container often sees its own as the top one."""
    with suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or {"cpu", "memory"} & {*controllers.split(",")}:
                own = Path(name.lstrip("/"))
                for group in (own, *own.parents):
                    yield root / "sys/fs/cgroup" / controllers / group


def _numbers(group: Path, *names: str) -> list[int]:
    """None where there is no limit, which is written "max" or -1."""
    try:
        numbers = [int(word) for name in names for word in (group / name).read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if all(number > 0 for number in numbers) else []


def _given_cores() -> int | None:
    text = os.environ.get("HERMETIC_CORES", "").strip()
    if text and not (re.fullmatch(r"[0-9]{1,3}", text) and 1 <= int(text) <= 256):
        cause = f"HERMETIC_CORES must be a number from 1 to 256, not {text[:40]!r}"
        raise HermeticError("X_CONFIG_INVALID", cause, "export HERMETIC_CORES=2")
    return int(text) if text else None


def _given_memory() -> int | None:
    if not (text := os.environ.get("HERMETIC_MEMORY", "").strip()):
        return None
    found = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]{1,9})?) ?([mgt])i?b?", text.lower())
    if not found or (size := int(float(found[1]) * _UNITS[found[2]])) < _UNITS["m"]:
        cause = f"HERMETIC_MEMORY must be a size in M, G or T, from 1M up, not {text[:40]!r}"
        raise HermeticError("X_CONFIG_INVALID", cause, "export HERMETIC_MEMORY=4G")
    return size
