"""Draw strings from a regular expression. Whether one really matches is for Postgres to say."""

import re
import string
import warnings
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

_PARSER = import_module("re._parser")
_ALPHABET = (
    string.ascii_lowercase + string.digits + string.ascii_uppercase + "_-. " + string.punctuation
)
_CLASSES = {
    **{"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "lower": "a-z", "upper": "A-Z"},
    **{"space": r"\s", "blank": r" \t", "xdigit": "0-9a-f", "word": r"\w", "punct": r"!-/:-@"},
    **{"print": " -~", "graph": "!-~", "ascii": " -~", "cntrl": r"\x01-\x1f"},
}
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}


@cache
def parse(pattern: str) -> Any:
    """None for what is no pattern."""
    pattern = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], ""), pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _PARSER.parse(re.sub(r"\\[mMyY]", "", pattern))
    except (re.error, RecursionError, OverflowError):
        return None


def sample(parsed: Any, n: int, repeats: int) -> str:
    """Each choice takes a digit of `n`, so that different ordinals give different strings."""
    rest = n - 1

    def choose(options: Any) -> Any:
        nonlocal rest
        rest, digit = divmod(rest, len(options))
        return options[digit]

    def walk(items: Any) -> Iterator[str]:
        for operation, argument in items:
            match operation.name:
                case "LITERAL":
                    yield chr(argument)
                case "NOT_LITERAL" | "ANY":
                    yield choose([c for c in string.ascii_lowercase if ord(c) != argument])
                case "IN":
                    yield choose(_members(tuple(argument)))
                case "BRANCH":
                    yield from walk(choose(argument[1]))
                case "SUBPATTERN":
                    yield from walk(argument[3])
                case "MAX_REPEAT" | "MIN_REPEAT":
                    for _ in range(min(max(argument[0], repeats), argument[1])):
                        yield from walk(argument[2])

    return "".join(walk(parsed))


@cache
def _members(items: tuple[Any, ...]) -> list[str]:
    def holds(operation: Any, argument: Any, character: str) -> bool:
        if operation.name == "CATEGORY":
            matches = re.match(_CATEGORIES[argument.name.rpartition("_")[2]], character)
            return bool(matches) != ("NOT" in argument.name)
        low, high = argument if operation.name == "RANGE" else (argument, argument)
        return bool(operation.name != "NEGATE" and low <= ord(character) <= high)

    negated = items[0][0].name == "NEGATE"
    named = [
        chr(a[0] if o.name == "RANGE" else a) for o, a in items if o.name in ("RANGE", "LITERAL")
    ]
    found = [
        character
        for character in dict.fromkeys([*_ALPHABET, *named])
        if any(holds(item[0], item[1], character) for item in items) != negated
    ]
    return [character for character in found if character.isalnum()] or found or [""]
