"""What application code says of its own reach across tenants."""

from collections.abc import Iterator
from contextlib import contextmanager

from hermetic.database import observer
from hermetic.errors import HermeticError
from hermetic.loops.expected import expected_query_loop

_listeners: list[list[observer.Seen]] = []


class cross_tenant(expected_query_loop):
    """A block or function that is meant to cross tenants, in the tables that its statements name."""

    def __init__(self, why: str) -> None:
        if not isinstance(why, str) or not why.strip():
            fix = 'write cross_tenant("a template may be copied by anyone")'
            raise HermeticError("X_USAGE", "cross_tenant needs a reason", fix)

    def __enter__(self) -> None:
        observer.everywhere.extend(_listeners)

    def __exit__(self, *exception: object) -> None:
        for heard in _listeners:
            _stop(heard)


def _stop(heard: list[observer.Seen]) -> bool:
    place = next((n for n, each in enumerate(observer.everywhere) if each is heard), None)
    if place is not None:
        del observer.everywhere[place]
    return place is not None


@contextmanager
def meant() -> Iterator[list[observer.Seen]]:
    """The statements that any thread sends while some `cross_tenant` block is open."""
    heard: list[observer.Seen] = []
    _listeners.append(heard)
    try:
        yield heard
    finally:
        _listeners.pop()
        while _stop(heard):
            pass
