"""Checks of the arguments that a test gives a double."""

from collections.abc import Collection
from urllib.parse import urlsplit

from hermetic.errors import HermeticError, nearest


def one_of(given: object, known: Collection[str], what: str) -> str:
    __tracebackhide__ = True
    if not isinstance(given, str) or given not in known:
        cause = f"{given!r:.80} is no {what}; there are {', '.join(list(known)[:20])}"
        raise HermeticError("X_INVARIANT", cause, f'did you mean "{nearest(str(given), known)}"?')
    return given


def is_address(given: object) -> bool:
    """Whether it is a whole http or https URL."""
    try:
        parts = urlsplit(given if isinstance(given, str) else "")
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def address(given: str, what: str) -> str:
    __tracebackhide__ = True
    if not is_address(given) or set(given) & set("*?# "):
        cause = f"{what} {given!r:.200} is not a URL with a scheme, a host and no query"
        raise HermeticError("X_INVARIANT", cause, 'write it as "https://host.example.test"')
    return given
