"""Python source in which a user's names and values stay text."""

import ast
import builtins
import keyword
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import isfinite
from textwrap import indent
from typing import Any
from uuid import UUID

from hermetic.config import PRIMARY

FIXTURES = (
    *("api", "render", "page", "mount", "sign_in", "jobs", "db", "factory", "clock", "mail"),
    *("network", "statements", "llm", "settings", "tmp_path"),
)
_STANDARD = {
    "asyncio": "import asyncio",
    "timedelta": "from datetime import timedelta",
    "Decimal": "from decimal import Decimal",
    "ANY": "from unittest.mock import ANY",
    "UUID": "from uuid import UUID",
}
_INSTALLED = {
    "hermetic": "import hermetic",
    "pytest": "import pytest",
    "expect": "from playwright.sync_api import expect",
}
# The fixtures of pytest and its usual plugins, and the names that a scaffold has for itself.
_TAKEN = {
    *(*FIXTURES, *_STANDARD, *_INSTALLED, *dir(builtins), *keyword.kwlist),
    *("request", "cache", "client", "context", "browser", "seed", "state", "budget", "deploy"),
    *("databases", "live", "subscribe", "idp", "passkey", "push", "rf", "admin_user"),
    *("exercise", "send", "signed_in", "response", "shown", "trace", "count", "few", "before"),
    *("proof", "mocks", "media", "hook", "database", "number", "job_context", "actor", "first"),
    *("second", "self"),
}
_PIECE = 64
_DB = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?<![\w.])db(?![\w=])""")
_OUR_DB = f'''@pytest.fixture
def database(databases):
    """hermetic's `db`, which conftest.py hides."""
    return databases["{PRIMARY}"]'''


class Code(str):
    """An expression, where a value could stand."""


def text(content: str) -> str:
    """A long one is in pieces, which a formatter can put on lines of their own."""
    return " ".join(map(_quoted, _pieces(_words(content))))


def _words(content: str) -> list[str]:
    """A doubled brace is never cut."""
    return re.findall(r"(?:\{\{|\}\}|\S){1,48} ?|\s", content)


def _pieces(words: Iterable[str]) -> list[str]:
    pieces = [""]
    for word in words:
        if pieces[-1] and len(ascii(pieces[-1] + word)) > _PIECE:
            pieces.append("")
        pieces[-1] += word
    return pieces


def _quoted(content: str) -> str:
    written = ascii(content)  # Linters flag letters that look like others.
    return f'"{written[1:-1]}"' if '"' not in content else written


def literal(content: Any) -> str:
    if isinstance(content, Code):
        return str(content)
    if isinstance(content, str):
        return text(content)
    if isinstance(content, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in content.items()) + "}"
    if isinstance(content, list):
        return f"[{', '.join(map(literal, content))}]"
    if isinstance(content, tuple):
        return f"({', '.join(map(literal, content))}{',' * (len(content) == 1)})"
    if isinstance(content, bytes):
        return " ".join(repr(content[n : n + 16]) for n in range(0, len(content) or 1, 16))
    if isinstance(content, Decimal | UUID):
        return f"{type(content).__name__}({text(str(content))})"
    if isinstance(content, date | time):
        return text(content.isoformat())
    if isinstance(content, timedelta):
        return f"timedelta(seconds={content.total_seconds():.15g})"
    if isinstance(content, float):
        return repr(float(content)) if isfinite(content) else f'float("{float(content)}")'
    if isinstance(content, int) and not isinstance(content, bool):
        return repr(int(content))  # A subclass, such as an enum, has a repr of its own.
    return repr(content) if isinstance(content, bool | None) else text(str(content))


def relative(moment: datetime, now: datetime) -> Code:
    seconds = round((moment.replace(tzinfo=moment.tzinfo or now.tzinfo) - now).total_seconds())
    days, sign = round(abs(seconds) / 86400), "+" if seconds > 0 else "-"
    span = f"days={days}" if days else f"seconds={abs(seconds)}"
    return Code(f"clock.now() {sign} timedelta({span})" if seconds else "clock.now()")


def is_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z]\w*", name, re.A)) and not keyword.iskeyword(name)


def column(row: str, name: str) -> Code:
    return Code(f"{row}.{name}" if is_name(name) else f"{row}[{text(name)}]")


def call(function: str, /, *given: Any, **named: Any) -> Code:
    words = [*map(literal, given), *(f"{k}={literal(v)}" for k, v in named.items() if is_name(k))]
    if odd := {name: content for name, content in named.items() if not is_name(name)}:
        words.append(f"**{literal(odd)}")
    return Code(f"{function}({', '.join(words)})")


def joined(parts: Iterable[str]) -> Code:
    """One string of text and of the values of `Code`."""
    parts = [part for part in parts if part]
    holes = [part for part in parts if isinstance(part, Code)]
    if not holes:
        return Code(text("".join(parts)))
    braced = [
        [f"{{{part}}}"]
        if isinstance(part, Code)
        else _words(part.replace("{", "{{").replace("}", "}}"))
        for part in parts
    ]
    if all(re.fullmatch(r"[\w.]+", hole) for hole in holes):
        written = []
        for piece in _pieces(word for words in braced for word in words):
            plain = piece.replace("{{", "").replace("}}", "")
            written.append(f"f{_quoted(piece)}" if "{" in plain else _quoted(piece.format()))
        return Code(" ".join(written))
    pattern = "".join(
        "{}" if isinstance(p, Code) else "".join(b) for p, b in zip(parts, braced, strict=True)
    )
    return call(f"({text(pattern)}).format", *holes)


def slug(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)
    return re.sub(r"[^a-z0-9]+", "_", spaced.lower()).strip("_")[:64].rstrip("_")


def variable(table: str, taken: Collection[str]) -> str:
    """`note` for the table `notes`, or for Django's `app_note`."""
    name = re.sub(r"ies$", "y", slug(table.rpartition(".")[2]))
    name = re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<![su])s$", "", name)
    name = name if is_name(name) and not name.startswith("test") else f"row_{name}".rstrip("_")
    name = f"{name}_row" if name in _TAKEN or len(name) == 1 else name
    return unused(name, taken)


def unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{n}" for n in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if each not in taken)


def names(code: str) -> set[str]:
    """Those that it reads, and does not set."""
    found = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
    return {n.id for n in found} - {n.id for n in found if isinstance(n.ctx, ast.Store)}


class Module:
    """A test file, whose imports and whose tests' fixtures follow from the names in it."""

    def __init__(
        self, about: str, imports: Mapping[str, str] | None = None, *, db_is_taken: bool = False
    ) -> None:
        self._about, self._imports, self._db_is_taken = about, dict(imports or {}), db_is_taken
        self._fixtures, self._blocks = [*FIXTURES], list[str]()
        self.tests: list[str] = []

    def add(self, block: str) -> None:
        self._blocks.append(block)

    def fixture(self, name: str, lines: Sequence[str], *, autouse: bool = False) -> None:
        self._define(f"@pytest.fixture{'(autouse=True)' * autouse}\n", name, lines)
        self._fixtures.append(name)

    def test(self, name: str, lines: Sequence[str], mark: str = "", *given: str) -> None:
        self.tests.append(unused(f"test_{name}", self.tests))
        self._define(mark and f"@pytest.mark.{mark}\n", self.tests[-1], lines, *given)

    def _define(self, decorator: str, name: str, lines: Sequence[str], *given: str) -> None:
        body = indent("\n".join(lines), "    ")
        used = names(f"def _():\n{body}")
        wanted = [*(each for each in self._fixtures if each in used), *given]
        self.add(f"{decorator}def {name}({', '.join(wanted)}):\n{body}")

    def __str__(self) -> str:
        body = "\n\n\n".join(self._blocks)
        if self._db_is_taken and "db" in names(body):
            body = f"{_OUR_DB}\n\n\n{_DB.sub(lambda found: found[1] or 'database', body)}"
        used = names(body)
        groups = (
            "\n".join(dict.fromkeys(line for name, line in group.items() if name in used))
            for group in (_STANDARD, _INSTALLED, self._imports)
        )
        about = ascii(self._about)[1:-1].replace('"', '\\"')
        about = about if len(about) < 80 else about[:76].rstrip("\\") + "..."
        about = re.sub(r"\\[xuU][0-9a-f]*(?=\.\.\.$)", "", about)
        head = "\n\n".join(filter(None, [f'"""{about}"""', *groups]))
        return f"{head}\n\n\n{body}\n"
