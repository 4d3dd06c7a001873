"""Pages and templates, rendered in this process."""

from collections.abc import Iterator
from contextlib import contextmanager

from hermetic.errors import HermeticError


@contextmanager
def needing_the_extra() -> Iterator[None]:
    """Around the first import of a module of this package."""
    __tracebackhide__ = True
    try:
        yield
    except ModuleNotFoundError as error:
        cause, fix = f"reading a page needs {error.name}", 'pip install "pytest-hermetic[api]"'
        raise HermeticError("X_TEST_FIXTURE_UNAVAILABLE", cause, fix) from None
