"""Make a failing input smaller, and more like a plain one."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

from hermetic.api.draws.drawing import NOTHING

Path = tuple[Any, ...]


def at(value: Any, path: Path) -> Any:
    try:
        return reduce(getitem, path, value)
    except (LookupError, TypeError):
        return NOTHING


def reverted(value: Any, paths: Sequence[Path], plain: Any) -> Any:
    """A copy with what `plain` has at these paths, or without them where it has nothing."""
    value = deepcopy(value)
    for path in reversed(paths):
        _put(value, path, deepcopy(at(plain, path)) if at(plain, path) is not NOTHING else NOTHING)
    return value


def _put(value: Any, path: Path, member: Any) -> Any:
    if member is NOTHING:
        del at(value, path[:-1])[path[-1]]
    else:
        at(value, path[:-1])[path[-1]] = member
    return value


def differences(value: Any, plain: Any, deepest: int = 64, path: Path = ()) -> Iterator[Path]:
    """Where `value` has something that `plain` does not."""
    if len(path) < deepest and type(value) is type(plain) and isinstance(value, dict | list):
        if isinstance(value, list) and (len(value) < len(plain) or deepest < 64):
            yield from [path] * (value != plain)
            return
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from differences(value[key], at(plain, (key,)), deepest, (*path, key))
    elif type(value) is not type(plain) or value != plain:
        yield path


def shrink(value: Any, minimal: Any, full: Any, fails: Callable[[Any], bool]) -> Any:
    """`fails` sets the bound, by saying no once it has been asked enough."""

    def adopt(candidate: Any) -> bool:
        nonlocal value
        if failed := fails(candidate):
            value = candidate
        return failed

    def revert(paths: list[Path], plain: Any) -> None:
        if paths and not adopt(reverted(value, paths, plain)) and len(paths) > 1:
            # The later half first, since taking an item out of a list moves those after it.
            revert(paths[len(paths) // 2 :], plain)
            revert(paths[: len(paths) // 2], plain)

    revert([*differences(value, minimal)], minimal)
    revert([*differences(value, full)], full)
    for path in [*differences(value, minimal)]:
        for inner in reversed([*_members(at(value, path), path)]):
            adopt(reverted(value, [inner], None))
    for path in [*differences(value, minimal)]:
        for leaf in [path, *_members(at(value, path), path)]:
            if (whole := at(value, leaf)) != at(full, leaf) and type(whole) in (str, int):
                low, high = 0, len(whole) if isinstance(whole, str) else abs(whole)
                while low < high:
                    size = _between(low, high)
                    less = whole[:size] if isinstance(whole, str) else size * (whole // abs(whole))
                    held = adopt(_put(deepcopy(value), leaf, less))
                    low, high = (low, size) if held else (size + 1, high)
    return value


def _members(value: Any, path: Path) -> Iterator[Path]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from _members(value[key], (*path, key))


def _between(low: int, high: int) -> int:
    """Limits are mostly a column's, so those are tried before halving."""
    usual = (1, 2**31, 2**31 - 1, 2**63 - 1, 2**15, 2**15 - 1, 256, 255, 0)
    return next((size for size in usual if low <= size < high), (low + high) // 2)
