"""Read an OpenAPI document as plain JSON, within limits of size and depth."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hermetic.errors import HermeticError

LARGEST, MOST_VALUES, DEEPEST = 32 * 2**20, 1_000_000, 100
_YAML = "tag:yaml.org,2002:"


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
        raise invalid(f"cannot be parsed: {error}", "correct it there", str(path)) from None


def checked(document: Any) -> dict[str, Any]:
    """A copy with text for keys, and for whatever JSON cannot hold."""
    left = MOST_VALUES

    def plain(content: Any, depth: int) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise invalid(f"holds more than {MOST_VALUES:,} values", "use $ref for what repeats")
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


def _yaml(content: bytes) -> Any:
    import yaml

    class Loader(yaml.CSafeLoader):
        """OpenAPI is YAML 1.2, where `no`, `on` and a date are text."""

    Loader.yaml_implicit_resolvers = {
        first: [r for r in resolvers if r[0].removeprefix(_YAML) not in ("bool", "timestamp")]
        for first, resolvers in Loader.yaml_implicit_resolvers.items()
    }
    Loader.add_implicit_resolver(f"{_YAML}bool", re.compile("(?i)^(true|false)$"), list("tTfF"))
    try:
        depth = 0
        for event in yaml.parse(content, Loader):  # Loading recurses in C, which would crash.
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > DEEPEST:
                raise _too_deep()
        return yaml.load(content, Loader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
