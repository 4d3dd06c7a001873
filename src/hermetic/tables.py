"""A TOML table whose values are checked as they are read."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from hermetic.errors import HermeticError, nearest

OBJECT = re.compile(r"[\w.]+:[\w.]+(\(\))?")
DEEPEST = 32

_T = TypeVar("_T")
_TYPE_NAMES = {
    str: "a string",
    dict: "a table",
    list: "an array",
    bool: "a boolean",
    int: "a number",
    float: "a number",
}


def parse(content: str) -> dict[str, Any]:
    """A key of more than DEEPEST parts is a RecursionError, since tomllib is quadratic in those."""
    part = r"""(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
    if re.search(rf"(?m)(?:^|[{{,])[ \t\[]*+(?:{part}){{{DEEPEST}}}", content):
        raise RecursionError(f"it nests deeper than {DEEPEST} levels")
    return tomllib.loads(content)


@dataclass(frozen=True)
class Table:
    """One TOML table, with the dotted name that errors give for it."""

    path: Path
    name: str
    content: dict[str, Any]

    def invalid(self, key: str, problem: str, fix: str) -> HermeticError:
        cause = f"{self.name}{key} {problem}"
        return HermeticError("X_CONFIG_INVALID", cause, fix, at=str(self.path))

    def only(self, *keys: str) -> "Table":
        for key in self.content:
            if key not in keys:
                fix = "remove it, since this table takes none"
                if keys:
                    fix = f"did you mean `{nearest(key, keys)}`? Valid here: {', '.join(keys)}"
                raise self.invalid(key, "is not a known key", fix)
        return self

    def get(self, key: str, kind: type[_T]) -> _T | None:
        found = self.content.get(key)
        if found is None or isinstance(found, kind):
            return found
        actual = _TYPE_NAMES.get(type(found), "a date")
        meant = str(found) if type(found) in (str, int, float) else "..."
        example: dict[type, str] = {
            str: f'{key} = "{meant}"',
            list: f'{key} = ["{meant}"]',
            bool: f"{key} = false",
            dict: f"[{self.name}{key}]",
        }
        problem = f"must be {_TYPE_NAMES[kind]}, not {actual}"
        raise self.invalid(key, problem, f"write {example[kind]}")

    def table(self, key: str) -> "Table":
        return Table(self.path, f"{self.name}{key}.", self.get(key, dict) or {})

    def text(self, key: str) -> str | None:
        found = self.get(key, str)
        if found is not None and (not found.strip() or "\0" in found):
            raise self.invalid(key, "is blank or holds NUL", "give it a value, or remove it")
        return found

    def target(self, key: str) -> str | None:
        found = self.text(key)
        if found is not None and not OBJECT.fullmatch(found):
            raise self.invalid(key, "does not name an object", f'write {key} = "shop.module:name"')
        return found

    def strings(self, key: str) -> tuple[str, ...]:
        found = self.get(key, list) or []
        if not all(isinstance(item, str) and item.strip() and "\0" not in item for item in found):
            raise self.invalid(key, "must hold strings, none blank", f'write {key} = ["..."]')
        return tuple(found)

    def choice(self, key: str, choices: Iterable[str]) -> str | None:
        found, valid = self.get(key, str), list(choices)
        if found is not None and found not in valid:
            fix = f'did you mean "{nearest(found, valid)}"? Valid here: {", ".join(valid)}'
            raise self.invalid(key, f'cannot be "{found}"', fix)
        return found

    def number(self, key: str, least: float, most: float) -> float | None:
        found = self.content.get(key)
        if found is None:
            return None
        if type(found) not in (int, float) or not least <= found <= most:
            problem = f"must be a number from {least:g} to {most:g}"
            raise self.invalid(key, problem, f"write {key} = {min(most, max(least, 60)):g}")
        return float(found)

    def reasons(self, key: str) -> dict[str, str]:
        """Exemptions: each name with why it is one."""
        table = self.table(key)
        for name, why in table.content.items():
            if not (isinstance(why, str) and why.strip()):
                raise table.invalid(name, "needs a reason", f'write "{name}" = "why it is exempt"')
        return dict(table.content)
