"""What a plain view takes, guessed from how its source reads the request."""

import inspect
import linecache
import re
from functools import cache
from types import CodeType, ModuleType
from typing import Any

from hermetic.api.operations import Body, Parameter
from hermetic.api.wire import FORM, JSON, MULTIPART

FILE = {"type": "string", "format": "binary"}
FIELDS: dict[str, dict[str, Any]] = {
    "FileField": FILE,
    "IntegerField": {"type": "integer"},
    "FloatField": {"type": "number"},
    "DecimalField": {"type": "number"},
    "EmailField": {"type": "string", "format": "email"},
    "URLField": {"type": "string", "format": "uri"},
    "DateField": {"type": "string", "format": "date"},
}
"""By the class names that Django's forms, its serializers and WTForms share."""
_SOURCES = {
    "query": r"request\.(?:GET|args|query_params)",
    FORM: r"request\.(?:POST|form|values)",
    MULTIPART: r"request\.(?:FILES|files)",
    JSON: r"request\.(?:json|data|get_json\([^()]*\))|json\.loads\(request\.body\)",
}
_KEY = r"""(?:\[|\.get(?:list)?\()\s*["']([\w.-]+)["']"""


@cache
def source(code: CodeType | None) -> str:
    """Not by inspect.getsource, which first resolves the path of every loaded module."""
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :] if code else []
    return "".join(inspect.getblock(lines))


def named(function: Any) -> list[Any]:
    """The globals that a function names, and then what it names in them, as `forms.SignUp`."""
    names = function.__code__.co_names if inspect.isfunction(function) else ()
    found = [function.__globals__.get(name) for name in names]
    return found + [vars(it).get(name) for it in found if type(it) is ModuleType for name in names]


def inputs(code: CodeType | None, method: str) -> tuple[list[Parameter], Body | None]:
    """A name that is read with [] is required, and one read with get() is not."""
    text = source(code)
    read = {kind: _names(text, pattern) for kind, pattern in _SOURCES.items()}
    query = [Parameter(n, "query", {"type": "string"}, r) for n, r in read.pop("query").items()]
    kinds = [kind for kind in (MULTIPART, FORM, JSON) if re.search(_SOURCES[kind], text)]
    if method == "GET" or not kinds:
        return query, None
    fields = read[JSON] | read[FORM] | read[MULTIPART]
    properties = {name: FILE if name in read[MULTIPART] else {"type": "string"} for name in fields}
    return query, body(kinds[0], properties, [name for name in fields if fields[name]])


def body(kind: str, properties: dict[str, Any], required: list[str]) -> Body:
    schema = {"type": "object", "properties": properties, "required": required}
    has_files = any(each.get("format") == "binary" for each in properties.values())
    return Body(MULTIPART if has_files else kind, schema, True)


def _names(text: str, pattern: str) -> dict[str, bool]:
    aliases = re.findall(rf"(\w+) = (?:{pattern})(?: or {{}})?$", text, re.M)
    holders = "|".join([pattern, *(rf"\b{alias}" for alias in aliases)])
    found = re.finditer(rf"(?:{holders}){_KEY}", text)
    return {each[1]: ".get" not in each[0].replace(".get_json", "") for each in found}
