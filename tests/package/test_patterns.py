"""Before 3.11.5, as on Debian 12, `(?:...)*+` keeps what a failed last round had consumed.
`(?>...)*+` means the same, and is right there too."""

import re
from pathlib import Path

import hermetic

TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|(\((?:\?.)?)|(\)(?:[*+?]\+)?)")


def possessive_groups(line):
    """The opening of each."""
    opened = []
    for token in TOKEN.finditer(line):
        if token[1]:
            opened.append(token)
        elif token[2] and opened and (opening := opened.pop()) and token[2] != ")":
            yield opening


def test_each_possessive_group_is_atomic():
    assert [each[0] for each in possessive_groups(r"(?:\)[(](?>a)++(b))*+")] == ["(?>", "(?:"]
    assert [
        f"{path}: {line}"
        for path in Path(hermetic.__file__).parent.rglob("*.py")
        for line in path.read_text(encoding="utf-8").splitlines()
        if ")*+" in line or ")++" in line or ")?+" in line
        if any(opening[0] == "(?:" for opening in possessive_groups(line))
    ] == []
