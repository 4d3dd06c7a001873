"""Errors that fail the running test even if the app swallows them."""

from hermetic.errors import HermeticError

_entries: list[HermeticError] = []


def record(error: HermeticError) -> HermeticError:
    _entries.append(error)
    return error


def take() -> list[HermeticError]:
    """Each distinct error since the last call."""
    taken: dict[str, HermeticError] = {}
    while _entries:  # One by one, since another thread may be adding more.
        error = _entries.pop(0)
        taken.setdefault(str(error), error)
    return list(taken.values())
