"""Tell a front end that has not been built here from a crash that production would have too."""

import os
import re
from pathlib import Path

from hermetic import errors
from hermetic.exercise.records import Seen

_OUTPUTS = {"static", "staticfiles", "dist", "build"}
_KINDS = (".js", ".mjs", ".css", ".html", ".json")
_PATH, _WORD = re.compile(r"[\w./@-]+"), re.compile(r"[^\W_]+")


def missing(seen: Seen) -> str | None:
    """The built file that the call's error names, if its folder holds no script either.

    Beside other scripts, a missing file is more likely misspelt. One that the input helped to name
    is the handler's to refuse.
    """
    for text in _PATH.findall(errors.message(seen.answer.error)[:2000]):
        path = Path(os.path.relpath(text.rstrip(".") or "."))
        if path.suffix not in _KINDS or _OUTPUTS.isdisjoint(path.parts[:-1]):
            continue
        given = set(_WORD.findall(str([*seen.call.flat().values()])))
        fixed = given.isdisjoint(_WORD.findall(str(path)))
        if fixed and not path.exists() and not any(path.parent.glob("*.js")):
            return str(path)
    return None
