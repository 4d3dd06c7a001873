"""The one error type, with a stable code, a cause and a fix."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import PathLike

from hermetic import callsite, redact


class HermeticError(Exception):
    """Match on `code`; the wording of `cause` and `fix` may change. Credentials are masked."""

    def __init__(
        self,
        code: str,
        cause: str,
        fix: str,
        *,
        at: str | None = None,
        meta: dict[str, object] | None = None,
    ) -> None:
        self.code = code
        self.cause = redact.text(cause)
        self.fix = redact.text(fix)
        self.at = at and redact.known(at)
        self.meta = meta or {}
        Exception.__init__(self, str(self))

    def __str__(self) -> str:
        at = f"\n  at: {self.at}" if self.at else ""
        return f"{self.code}: {_hang(self.cause)}{at}\n  fix: {_hang(self.fix)}"

    def __reduce__(self) -> tuple[object, ...]:
        rebuild = partial(HermeticError, at=self.at, meta=self.meta)
        return rebuild, (self.code, self.cause, self.fix)

    def finding(self) -> dict[str, str | None]:
        return {"code": self.code, "cause": self.cause, "fix": self.fix, "at": self.at}


def _hang(lines: str) -> str:
    return lines.replace("\n", "\n    ")


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice most like a misspelt word, however far off it is."""
    from difflib import SequenceMatcher

    return max(choices, key=lambda c: SequenceMatcher(None, word.lower(), c.lower()).ratio())


def message(error: BaseException | None) -> str:
    """An app's exception may fail to say, as when it reads a row that has been undone."""
    try:
        return "" if error is None else str(error)
    except Exception:
        return ""


@contextmanager
def blaming(code: str, what: str, fix: str) -> Iterator[None]:
    """Around the project's own code: what it raises becomes a coded error at its line."""
    __tracebackhide__ = True
    try:
        yield
    except HermeticError:
        raise
    except Exception as error:
        cause = f"{what} {type(error).__name__}: {message(error)}"
        raise HermeticError(code, cause, fix, at=callsite.raising_line(error)) from None


def unparsed(path: PathLike[str], why: object) -> str:
    """Why a committed file did not parse: what git has done to it, or else what the parser said."""
    with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123 (a cost to every child)
        start = file.read(1 << 24)
        if start.startswith(b"version https://git-lfs"):
            return "it is a Git LFS pointer, which `git lfs pull` replaces"
        if marker := re.search(rb"^<{7} ", start, re.M):
            line = start.count(b"\n", 0, marker.start()) + 1
            return f"it has a merge conflict at line {line}"
    return str(why)


def tail(output: str, lines: int = 60) -> str:
    """The end of a program's output, where its error is."""
    return "\n".join(line[:1000] for line in output.strip().splitlines()[-lines:])


NO_SPACE = r"No space left|wrote only \d+ of \d+ bytes"
"""How Postgres reports a full disk: the second is for a block that fitted in part."""


def disk_full(where: object) -> HermeticError:
    return HermeticError(
        "X_DB_DISK_FULL",
        f"no space is left under {where}",
        "free some space, or set HERMETIC_SCRATCH_DIR and HERMETIC_CACHE_DIR to folders with room",
    )
