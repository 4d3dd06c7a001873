"""Tell a refusal from a success, where the status does not: a redirect, or a form shown again."""

import re
from urllib.parse import urlsplit

from hermetic.api.operations import Answer, Operation
from hermetic.exercise import complaints
from hermetic.exercise.records import Seen

_SIGN_IN = re.compile(
    r"((?<!b)(?<!cata)log|(?<!de)(?<!as)sign)[_-]?in|[?&](next|redirect\w*|return\w*)=", re.I
)
_DOOR = re.compile(r"(?<![a-z])((?:log|sign)[_-]?(?:in|out|off))/?$", re.I)
_WRITE = re.compile(r'\s*(?:insert into|update|delete from)\s+"?([\w.]+)', re.I)
_SESSIONS = re.compile(r"\b(django_|flask_)?sessions?$")


def is_denial(answer: Answer) -> bool:
    redirected = 300 <= answer.status < 400 and _SIGN_IN.search(answer.headers.get("location", ""))
    return answer.status in (401, 403) or bool(redirected)


def did_work(seen: Seen) -> bool:
    """A write that changed no row counts. One to the session, as of a message to flash, does not."""
    writes = (found[1] for sent in seen.statements if (found := _WRITE.match(sent.shape)))
    done = [*writes, *(effect.label for effect in seen.effects)]
    return not all(map(_SESSIONS.search, done))


def is_turned_away(operation: Operation | None, seen: Seen) -> bool:
    """Denied, or redirected: to sign in, to the front page from a GET, or else with nothing done."""
    answer = seen.answer
    if not (operation and 300 <= answer.status < 400 and "location" in answer.headers):
        return is_denial(answer)
    to = answer.headers["location"]
    if door := _DOOR.search(
        operation.path
    ):  # Its work is in the session, and it leads to such pages.
        return door[1] in to.partition("?")[2]  # It is to be tried again once signed in.
    if is_denial(answer):
        return True
    if operation.method == "GET":
        return urlsplit(to).path == "/"
    return not did_work(seen)


def got_through(operation: Operation | None, seen: Seen) -> bool:
    if seen.answer.status >= 400 or is_turned_away(operation, seen):
        return False
    return not complaints.of(seen.answer) or did_work(seen)
