"""Read which fields an app refused, and what each message asks for."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from hermetic.api.operations import Answer
from hermetic.exercise import words
from hermetic.exercise.recipes import PARTS, Place

Complaint = tuple[Place, str]
"""A place with no name in it is about the input as a whole."""

_MOST_BYTES, _DEEPEST = 500_000, 12
_WRAPPERS: dict[Any, Any] = {
    "json": "body",
    "form": "body",
    "files": "body",
    "querystring": "query",
}
_GENERAL = (
    "detail",
    "details",
    "error",
    "errors",
    "message",
    "messages",
    "msg",
    "non_field_errors",
)
_NOISE = ("code", "status", "status_code", "success", "type", "__all__", "_schema")
_FORM_ERROR = re.compile(
    r'<ul class="errorlist"(?: id="id_(\w+)_error")?>(.*?)</ul>(?=(?:.{0,600}?name="(\w+)")?)', re.S
)
_KINDS: dict[str, Any] = {
    "uuid": "00000000-0000-4000-8000-000000000001",
    "e-?mail": "sample@example.com",
    r"\burl\b": "https://example.com/sample",
    r"date ?/?time": "2031-01-07T09:00:00Z",
    r"\bdate\b": "2031-01-07",
    r"\btime\b": "09:00:00",
    r"\bfile\b|image": words.PNG,
    "boolean": True,
    r"\blist\b|array": [],
    r"dictionary|mapping|an object|\bjson\b": {},
    r"integer|number|\bpk\b|decimal": 1,
}


def of(answer: Answer) -> list[Complaint]:
    if answer.error:
        missing = isinstance(answer.error, KeyError) and answer.error.args
        return [((str(answer.error.args[0]).strip("'"),), "required")] if missing else []
    if answer.invalid:
        return [((name,) if name else (), message) for name, message in answer.invalid]
    text = answer.body[:_MOST_BYTES].decode(errors="replace")
    if "html" in answer.headers.get("content-type", ""):
        return [
            ((named or following,), html.unescape(re.sub("<.*?>", " ", message)))
            for named, message, following in _FORM_ERROR.findall(text)
            if named or following
        ]
    if answer.status < 400:
        return []
    try:
        return list(_walk(json.loads(text), ()))
    except (ValueError, RecursionError):
        return [((), text)]


def lacks_input(answer: Answer) -> bool:
    """By the errors of Django's and Werkzeug's own mappings of a request."""
    return type(answer.error).__name__ in ("MultiValueDictKeyError", "BadRequestKeyError")


def _walk(content: Any, place: Place) -> Iterator[Complaint]:
    if len(place) > _DEEPEST:
        return
    if isinstance(content, str):
        yield place, content
    elif isinstance(content, list):
        for at, part in enumerate(content):
            located = isinstance(part, dict) and not {"loc", "message", "attr"}.isdisjoint(part)
            yield from _walk(part, place if located or isinstance(part, str) else (*place, at))
    elif isinstance(content, dict) and isinstance(content.get("loc"), list):
        yield tuple(_WRAPPERS.get(step, step) for step in content["loc"]), str(content.get("msg"))
    elif isinstance(content, dict):
        for name, part in content.items():
            # A field may be called "message" too. Its errors are then a list of texts.
            texts = isinstance(part, list) and all(isinstance(each, str) for each in part)
            if name in _NOISE[-2:] or (name in _GENERAL and (not texts or "_" in name)):
                yield from _walk(part, place)
            elif name not in _NOISE or texts:
                step = int(name) if name.isdecimal() and len(name) < 3 else name
                outer = not place and isinstance(part, dict) and name in (*_WRAPPERS, *PARTS)
                yield from _walk(part, (*place, str(_WRAPPERS.get(name, name)) if outer else step))


def asked(message: str, current: Any, word: str) -> Iterator[Any]:
    """Values that the message may have in mind, the likeliest first."""
    text = message.lower()
    numbers = [int(each) for each in re.findall(r"(?<![\w.])-?\d{1,4}\b", text)]
    if listed := re.search(r"(?:one of|should be|choices are|permitted|allowed)\b:?(.*)", message):
        quoted = re.findall(r"""['"]([^'"]+)['"]""", listed[1])
        yield from quoted or re.findall(r"[\w-]+", listed[1] * ("one of" in text))[:1]
    for size in numbers[:1]:
        if "character" in text or "length" in text:
            yield word.ljust(size, "a")[:size]
        else:
            yield from (size, size + 1, size - 1)
    yield from (value for cue, value in _KINDS.items() if re.search(cue, text))
    if isinstance(current, str) and "future" in text:
        yield "2099" + current[4:]
