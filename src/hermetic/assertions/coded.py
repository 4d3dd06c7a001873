"""Assert that an error has a code, a cause and a fix."""

from types import TracebackType
from typing import Any, TypeVar, overload

from hermetic.errors import HermeticError

_T = TypeVar("_T")
_NOTHING: Any = object()
_CODE = "X_TEST_ERROR_EXPECTED"


class Expectation:
    error: Any
    """What the block raised."""

    def __init__(self, code: str | None, cause: str | None, fix: str | None) -> None:
        self._wanted = {"code": code, "cause": cause, "fix": fix}

    def __enter__(self) -> "Expectation":
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        __tracebackhide__ = True
        if error is None:
            cause = (
                f"the block raised nothing, and {self._wanted['code'] or 'an error'} was expected"
            )
            raise HermeticError(_CODE, cause, "make it raise, or take assert_error away")
        if not isinstance(error, Exception):  # An interrupt, a skip or a cancellation.
            return False
        self.check(error)
        return True

    def check(self, error: object) -> None:
        __tracebackhide__ = True
        self.error, kind = error, type(error).__name__
        if not isinstance(error, BaseException):
            fix = 'pass the exception, or write: with assert_error(code="..."):'
            raise HermeticError(_CODE, f"an error was expected, and this is a {kind}", fix)
        found: dict[str, Any] = {name: getattr(error, name, None) for name in self._wanted}
        if lacks := [
            n for n, text in found.items() if not (isinstance(text, str) and text.strip())
        ]:
            cause = f"the {kind} has no {' and no '.join(lacks)}"
            fix = "raise an error whose `code`, `cause` and `fix` are strings, none blank"
            raise HermeticError(_CODE, cause, fix) from error
        for name, wanted in self._wanted.items():
            exact = name == "code"
            if wanted is not None and not (
                wanted == found[name] if exact else wanted in found[name]
            ):
                cause = (
                    f"its {name} {'is not' if exact else 'does not hold'} {wanted!r}: {found[name]}"
                )
                raise HermeticError(
                    _CODE, cause, "correct the error, or what is expected"
                ) from error


@overload
def assert_error(
    *, code: str | None = None, cause: str | None = None, fix: str | None = None
) -> Expectation: ...
@overload
def assert_error(
    error: _T, /, *, code: str | None = None, cause: str | None = None, fix: str | None = None
) -> _T: ...
def assert_error(
    error: Any = _NOTHING,
    /,
    *,
    code: str | None = None,
    cause: str | None = None,
    fix: str | None = None,
) -> Any:
    """Any exception will do whose `code`, `cause` and `fix` are strings that are not blank.

    `code` must be equal, and `cause` and `fix` contained. Given no error, it is a context manager.
    """
    __tracebackhide__ = True
    expectation = Expectation(code, cause, fix)
    if error is _NOTHING:
        return expectation
    expectation.check(error)
    return error
