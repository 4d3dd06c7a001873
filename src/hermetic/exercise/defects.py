"""Judge one answer against its operation's contract, and word what is wrong."""

import json
import re
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermetic import callsite, errors, redact
from hermetic.api import validation
from hermetic.api.operations import Answer, Operation
from hermetic.errors import HermeticError
from hermetic.exercise import unbuilt
from hermetic.exercise.records import Seen, Subject

CODE = "X_CONTRACT_DEFECT"
_SHOWN, _LONGEST_SECRET = 40, 64
# A quoted name from the schema or the code tells defects apart. Other quoted text is a value,
# and int() cuts a long one off before its closing quote.
_QUOTED = re.compile(
    r"""((?:column|constraint|relation|attribute) ['"]\w+['"])|(?<!\w)(?:'.*'|".*"|['"].*)"""
)


def defect(subject: Subject, seen: Seen) -> HermeticError | None:
    """None also after a call that the seal refused, or a missing build: neither is the app's doing."""
    answer, operation = seen.answer, subject.operation
    if seen.refusals or unbuilt.missing(seen):
        return None
    at = operation.handler.at if operation else None
    given = seen.call.flat()
    fix = "refuse this input in the schema or with a 4xx, or handle it"
    if error := answer.error:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        at = callsite.raising_line(error) or at
        message = _said(error, answer)
        what = f"raised {type(error).__name__}: {_masked(message, given)[:300]}".rstrip(": ")
        key = f"{type(error).__name__} in {_function(error) or subject.name}: "
        key += _general(message, given)
    elif answer.status >= 500:
        what, key = f"answered {answer.status}", f"{subject.name} answers {answer.status}"
    elif operation and (wrong := _off_schema(operation, answer)):
        what = f"answered {answer.status} off its schema" + "".join(f"\n{w}" for w in wrong[:5])
        what += f"\nand {len(wrong) - 5} more" if len(wrong) > 5 else ""
        key = f"{subject.name} is off its schema: {_general(wrong[0].partition(':')[0], {})}"
        fix = "correct the answer, or the schema that describes it"
    else:
        return None
    cause = f"{subject.name} {what}\ninput: {_shown(given)}"
    return HermeticError(CODE, cause, fix, at=at, meta={"key": redact.text(key.rstrip(": "))})


def _said(error: BaseException, answer: Answer) -> str:
    return answer.masked(errors.message(error).strip().partition("\n")[0])


def _off_schema(operation: Operation, answer: Answer) -> list[str]:
    """A refusal's body is not held to a schema, and nor is a format: few apps mean them strictly."""
    names = [name for name in (str(answer.status), "2XX", "default") if name in operation.responses]
    schema = operation.responses[names[0]] if names and answer.status < 300 else None
    kind = answer.headers.get("content-type", "").partition(";")[0].strip().lower()
    if schema is None or not answer.body or not kind.endswith(("/json", "+json")):
        return []
    try:
        found = validation.located(schema, json.loads(answer.body), formats=False)
    except (ValueError, RecursionError):
        return ["it is not JSON"]
    except HermeticError as unusable:
        return [unusable.cause]
    starred = (
        p._replace(path=tuple("*" if isinstance(s, int) else s for s in p.path)) for p in found
    )
    return sorted({str(problem) for problem in starred})


def _function(error: BaseException) -> str | None:
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [code for code in codes if not callsite.is_library(code.co_filename)]
    return f"{Path(own[-1].co_filename).stem}.{own[-1].co_qualname}" if own else None


def _texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _texts(member, str(key))
    elif isinstance(value, list):
        for member in value:
            yield from _texts(member, name)
    elif isinstance(value, str) and value:
        yield name, value


def _masked(message: str, given: dict[str, Any]) -> str:
    for name, text in _texts(given):
        if len(text) > 3 and text in message and redact.value(name, text) == redact.MASK:
            message = message.replace(text, redact.MASK)
    return redact.text(message)


def _general(message: str, given: dict[str, Any]) -> str:
    """Without what changes with the input or the rows."""
    message = _QUOTED.sub(lambda found: found[1] or "_", message[:10_000])
    echoed = (text for _, text in _texts(given) if text.strip() and text in message)
    for text in sorted(echoed, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", "_", message)
    message = re.sub(r"-?\b[0-9a-f-]*\d[\w.-]*", "_", message)
    return re.sub(r"[\s:_]+$", "", message)[:120]


def _shown(value: Any, name: str = "") -> str:
    """As Python, so that it can be pasted into a test, unless a part is too long to show."""
    if redact.value(name, 0) == redact.MASK and value is not None:
        is_long = isinstance(value, str) and len(value) > _LONGEST_SECRET
        return f"<{len(value)} characters>" if is_long else repr(redact.MASK)
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{key!r}: {_shown(member, key)}" for key, member in value.items())
            + "}"
        )
    if isinstance(value, list):
        more = f", <{len(value) - 3} more>" if len(value) > 3 else ""
        return "[" + ", ".join(map(_shown, value[:3])) + more + "]"
    if isinstance(value, bytes):
        return f"<a file of {len(value)} bytes>"
    if isinstance(value, str) and len(value) > _SHOWN:
        start = redact.text(redact.known(value)[:200])[:12]
        return f"<{len(value)} characters, from {start!r}>"
    return repr(value)
