"""Read instants and durations as users write them."""

import re
from datetime import UTC, date, datetime, timedelta

from hermetic.errors import HermeticError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"us": 1, "ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6}
_UNITS |= {"d": 24 * _UNITS["h"], "w": 7 * 24 * _UNITS["h"]}
_PART = re.compile(rf"([0-9]{{1,18}}(?:\.[0-9]{{1,18}})?) ?({'|'.join(_UNITS)})\s*")
_EXAMPLE = '"2030-01-07T09:00:00Z"'

# A year short of Python's own ends, so that every time zone can show the instant.
EARLIEST = (datetime(2, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND
LATEST = (datetime(9999, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND


def instant(given: object) -> int:
    """Microseconds since 1970, from a datetime or ISO 8601 text that has an offset."""
    __tracebackhide__ = True
    moment = given
    if isinstance(given, str):
        try:
            moment = datetime.fromisoformat(given.strip().upper())
        except ValueError:
            raise _invalid(f"{given[:80]!r} is not an instant", f"write {_EXAMPLE}") from None
    if not isinstance(moment, date):
        raise _invalid(f"a {type(given).__name__} is not an instant", f"write {_EXAMPLE}")
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        meant = moment.isoformat() + ("Z" if isinstance(moment, datetime) else "T00:00:00Z")
        raise _invalid(f"{given} has no time zone", f'write "{meant}", or give it tzinfo=UTC')
    return within_range((moment - _EPOCH) // _MICROSECOND)


def duration(given: object) -> int:
    """Microseconds, from a timedelta or text such as "1h30m"."""
    __tracebackhide__ = True
    if isinstance(given, timedelta):
        if given < timedelta():
            raise _invalid("the clock cannot advance backwards", "use clock.set(instant)")
        return given // _MICROSECOND
    if not isinstance(given, str) or not given.strip() or _PART.sub("", given.strip()):
        fix = f'write "3d", "1h30m" or a timedelta; the units are {", ".join(_UNITS)}'
        raise _invalid(f"{repr(given)[:80]} is not a duration", fix)
    return sum(round(float(count) * _UNITS[unit]) for count, unit in _PART.findall(given))


def within_range(micros: int) -> int:
    __tracebackhide__ = True
    if not EARLIEST <= micros < LATEST:
        raise _invalid("that is outside the years 2 to 9998", "choose a nearer instant")
    return micros


def as_datetime(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def _invalid(cause: str, fix: str) -> HermeticError:
    return HermeticError("X_CLOCK_INVALID", cause, fix)
