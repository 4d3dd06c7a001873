"""Assert that a measure is at or below a limit."""

from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

from hermetic.errors import HermeticError

_Measure = float | Decimal | timedelta


def assert_within_budget(measure: _Measure, limit: _Measure, *, what: str = "the measure") -> None:
    """Both are numbers, or both are timedeltas. NaN is within no budget."""
    __tracebackhide__ = True
    pair: tuple[Any, Any] = measure, limit
    numbers = all(isinstance(n, Real | Decimal) and not isinstance(n, bool) for n in pair)
    if not (numbers or all(isinstance(n, timedelta) for n in pair)) or limit != limit:
        kinds = " and ".join(type(n).__name__ if n == n else "NaN" for n in pair)
        cause = f"assert_within_budget takes two numbers or two timedeltas, not {kinds}"
        raise HermeticError("X_INVARIANT", cause, "assert_within_budget(len(body), 50_000)")
    if measure != measure or pair[0] > pair[1]:
        cause = f"{what} is {measure}, and its budget is {limit}"
        raise HermeticError("X_TEST_BUDGET_EXCEEDED", cause, "bring it down, or raise the limit")
