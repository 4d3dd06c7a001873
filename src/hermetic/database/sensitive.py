"""Columns that a comment marks as sensitive. Comments are read only when a value is to be shown."""

import re

from hermetic import redact

_MARK = re.compile(r"\bsensitive\b", re.I)
_COMMENTS = """
    select attname::text, description
    from pg_description join pg_attribute on (attrelid, attnum) = (objoid, objsubid)
    where classoid = 'pg_class'::regclass and objoid >= 16384
"""

unread = True
"""Set by whatever makes a row, whose table may be newer than the last reading."""


def note(column: str, comment: str | None) -> None:
    if comment and _MARK.search(comment):
        redact.sensitive.add(column)


def masked(name: str, content: object) -> object:
    """A column's value as it may be shown. While the comments cannot be read, none may."""
    global unread
    if unread:
        from hermetic.postgres import guard
        from hermetic.postgres.connection import Connection, ConnectionLost, Rejected

        try:
            for address in guard.addresses().values():
                with Connection(address) as connection:
                    for column, comment in connection.rows(_COMMENTS):
                        note(column, comment)
        except (ConnectionLost, Rejected):
            return redact.MASK
        unread = False
    return redact.value(name, content)
