"""How much slower this machine is, just now, than the one that default deadlines were set for."""

import os
from time import perf_counter

from hermetic.errors import HermeticError

VARIABLE = "HERMETIC_TEST_PACE"
_MOST = 100
_REFERENCE = 0.012  # Seconds that the probe takes on a hosted CI runner.


def given() -> float | None:
    text = os.environ.get(VARIABLE, "").strip()
    try:
        if not text or 1 <= float(text) <= _MOST:
            return float(text) if text else None
    except ValueError:
        pass
    cause = f"{VARIABLE} must be a number from 1 to {_MOST}, not {text[:40]!r}"
    raise HermeticError("X_CONFIG_INVALID", cause, f"export {VARIABLE}=2")


def factor() -> float:
    """Never below 1. The probe is on the wall clock, so a busy machine counts as a slow one."""
    if (chosen := given()) is not None:
        return chosen
    started = perf_counter()
    sum(len(str(number)) for number in range(100_000))
    return round(min(_MOST, max(1.0, (perf_counter() - started) / _REFERENCE)), 1)
