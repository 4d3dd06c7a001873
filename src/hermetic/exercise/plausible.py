"""Values that an app would have stored itself: its models' own, and what a column's name asks for."""

import re
import sys
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from hermetic.database.catalog import Column, Table
from hermetic.exercise import caches, frameworks, words
from hermetic.factories.rules import Hint

_IN_GOOD_STANDING = re.compile(
    r"(is_|has_|email_)?(active|enabled|verified|confirmed|accepted|approved|activated)(_at|_on)?"
)
_ENDS = re.compile(r"expir|valid_(until|to)|(^|_)ends?(_|$)")
_HASH = re.compile(r"(hashed_|encrypted_)?password(_hash|_digest)?")
HASHERS: dict[str, Callable[[Any, str], str]] = {
    "argon2": lambda it, text: it.PasswordHasher(1, 8, 1).hash(text),
    "bcrypt": lambda it, text: it.hashpw(text.encode(), it.gensalt(4)).decode(),
    "werkzeug.security": lambda it, text: it.generate_password_hash(text, "pbkdf2:sha256:1"),
}
"""By module, each at its lowest cost."""


class Plausible:
    def __init__(
        self,
        actors: Table | None,
        seating: Collection[Table],
        now: datetime,
        unjudged: Collection[Table] = (),
    ) -> None:
        """The rows of `seating` say whether an actor may act at all. Those of `unjudged` need not pass
        their models' validators."""
        self.family: Hashable = self
        self._unjudged = unjudged
        self._actors, self._seating, self._now = actors, seating, now

    def hints(self, table: Table) -> dict[str, Hint]:
        declared = {n: h for each in frameworks.loaded() for n, h in each.hints(table).items()}
        own = (c for c in table.columns.values() if c.name not in table.referring)
        found = {c.name: self._hint(table, c, declared.get(c.name, Hint())) for c in own}
        return {name: hint for name, hint in found.items() if hint != Hint()}

    def _hint(self, table: Table, column: Column, hint: Hint) -> Hint:
        name, kind = words.snake(column.name), column.type
        hint = replace(hint, accepts=None) if table in self._unjudged else hint
        try:
            default = hint.default and hint.default()
        except Exception:  # It may want a request, or a current tenant.
            hint, default = replace(hint, default=None), None
        checked = any(column.name in check.columns for check in table.checks)
        unique = any(column.name in key.columns for key in table.keys)
        if checked and not hint.default:
            return replace(
                hint, form=hint.form or (words.form(name) if kind.category == "S" else None)
            )
        if _IN_GOOD_STANDING.fullmatch(name) and not (checked or unique):
            if kind.name == "bool" and (
                table in self._seating or not (hint.default or column.default)
            ):
                return Hint(lambda: True)
            if kind.category == "D" and table in self._seating:
                return Hint(lambda: self._now)
        if kind.name.startswith(("date", "timestamp")) and kind.category == "D":
            if _ENDS.search(name) and column.required and not (hint.default or unique):
                return Hint(lambda: self._now + timedelta(days=30))
        elif kind.category == "S" and not hint.choices and not checked:
            if table is self._actors and _HASH.fullmatch(name) and (stored := _hashed()):
                return Hint(lambda: stored)
            return self._text(column, hint, default, unique=unique)
        return hint

    @staticmethod
    def _text(column: Column, hint: Hint, default: object, *, unique: bool) -> Hint:
        """A default gives way to a canary where it is empty, or stands in for what people write."""
        form = hint.form or words.form(column.name)
        prose = words.PROSE.search(words.snake(column.name))
        if form and "{}" not in form and (unique or hint.default or column.default):
            return hint
        if default and not prose:
            return hint
        blank = (column.default or "").startswith("''::")
        return replace(hint, default=None, form=form or ("{}" if blank else None))


@cache
def _hashed() -> str | None:
    """By the library that the app's own modules import, or else one that is loaded for them."""
    if stored := next(filter(None, (f.hashed(words.PASSWORD) for f in frameworks.loaded())), None):
        return stored
    homes = " ".join(_home(content) for _, content in caches.own_globals())
    loaded = sorted((n for n in HASHERS if n in sys.modules), key=lambda name: name not in homes)
    return HASHERS[loaded[0]](sys.modules[loaded[0]], words.PASSWORD) if loaded else None


def _home(content: Any) -> str:
    kind = type(content)  # A proxy may do work on any question put to itself.
    if kind is ModuleType:
        return str(content.__name__)
    return str((content if kind in (FunctionType, BuiltinFunctionType, type) else kind).__module__)
