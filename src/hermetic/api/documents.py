"""Read an OpenAPI document as plain JSON, within limits of size and depth."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hermetic.errors import HermeticError, unparsed

LARGEST, MOST_VALUES, DEEPEST = 32 * 2**20, 1_000_000, 100
_YAML = "tag:yaml.org,2002:"
# OpenAPI is YAML 1.2, where `no`, `=`, 12:30 and a date are text, and 1e3 is a number.
_OF_YAML_1_1 = ("bool", "int", "float", "timestamp", "value")
_PLAIN = {
    "bool": r"(?i:true|false)",
    "int": r"[-+]?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+",  # As in JSON, 007 is no number.
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?|\.inf)|\.nan",
}


def invalid(problem: str, fix: str, at: str | None = None) -> HermeticError:
    return HermeticError("X_OPENAPI_INVALID", f"the OpenAPI document {problem}", fix, at=at)


def read(path: Path) -> dict[str, Any]:
    """JSON or YAML, in UTF-8 or with a byte-order mark."""
    __tracebackhide__ = True
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST + 1)
    except OSError as error:
        fix = "correct `openapi` under [tool.hermetic], or write the file"
        raise invalid(f"cannot be read: {error.strerror}", fix, str(path)) from None
    if len(content) > LARGEST:
        raise invalid(f"is larger than {LARGEST >> 20} MiB", "leave out its examples", str(path))
    try:
        is_json = path.suffix.lower() == ".json"
        return checked(json.loads(content) if is_json else _yaml(content))
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise invalid(
            f"cannot be parsed: {unparsed(path, error)}", "correct it there", str(path)
        ) from None


def checked(document: Any) -> dict[str, Any]:
    """A copy with text for keys, and for whatever JSON cannot hold."""
    left = MOST_VALUES

    def plain(content: Any, depth: int) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise _too_many()
        if depth > DEEPEST:
            raise _too_deep()
        if content is None or type(content) in (str, int, float, bool):
            return content
        if isinstance(content, Mapping):
            return {str(name): plain(part, depth + 1) for name, part in content.items()}
        if isinstance(content, list | tuple | set):
            return [plain(part, depth + 1) for part in content]
        return plain(content.value, depth + 1) if hasattr(content, "value") else str(content)

    copy = plain(document, 0)
    if not isinstance(copy, dict) or not str(copy.get("openapi")).startswith("3."):
        raise invalid("is not of version 3", 'convert it, so that it starts with openapi: "3.1.0"')
    return copy


def _too_deep() -> HermeticError:
    return invalid(f"is nested deeper than {DEEPEST}", "move inner schemas to components")


def _too_many() -> HermeticError:
    return invalid(f"holds more than {MOST_VALUES:,} values", "use $ref for what repeats")


def as_yaml(document: dict[str, Any]) -> bytes:
    """Text that either version of YAML would take for something else is quoted."""
    import yaml

    class Dumper(yaml.SafeDumper):
        pass

    _resolve_plain_values(Dumper)
    return str(yaml.dump(document, Dumper=Dumper, sort_keys=False, allow_unicode=True)).encode()


def _resolve_plain_values(resolver: Any) -> None:
    for kind, pattern in _PLAIN.items():
        resolver.add_implicit_resolver(_YAML + kind, re.compile(f"(?:{pattern})$"), None)


def _yaml(content: bytes) -> Any:
    import yaml

    class Loader(yaml.CSafeLoader):
        pass

    Loader.yaml_implicit_resolvers = {
        first: [r for r in resolvers if r[0].removeprefix(_YAML) not in _OF_YAML_1_1]
        for first, resolvers in Loader.yaml_implicit_resolvers.items()
    }
    _resolve_plain_values(Loader)
    try:
        _measure(yaml.parse(content, Loader))
        return yaml.load(content, Loader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    except (LookupError, AttributeError):
        raise ValueError("a value is not of the type that its !!tag names") from None


def _measure(events: Iterable[Any]) -> None:
    """Before loading, which recurses in C and would crash, and which copies whatever `<<` merges."""
    import yaml

    count, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
            continue
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > DEEPEST:
            raise _too_deep()
        if count > 2 * MOST_VALUES:  # A value may have a key.
            raise _too_many()
