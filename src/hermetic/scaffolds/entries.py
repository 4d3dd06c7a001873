"""Add a keyword argument to the `Exercise` in exercise.py, and change nothing else there."""

import ast
import codecs
import re
from pathlib import Path

from hermetic import saving
from hermetic.config import Config
from hermetic.errors import HermeticError

_NEW = b"import hermetic\n\nexercise = hermetic.Exercise()\n"


class _Uneditable(Exception):
    pass


def file(config: Config) -> Path:
    module = (config.exercise or "exercise").partition(":")[0].replace(".", "/")
    places = [config.root / folder / f"{module}.py" for folder in ("", "src")]
    return next(filter(Path.is_file, places), places[0])


def add(config: Config, entry: str) -> None:
    """`entry` is `setup=...` or `overrides={...}`."""
    path = file(config)
    try:
        old = path.read_bytes() if config.exercise or path.exists() else _NEW
        mark = codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8)
        new = mark + _edited(old.removeprefix(mark), entry.encode())
        ast.parse(new)
        saving.replace(path, new)
    except (_Uneditable, OSError, SyntaxError) as error:
        cause = f"{path.name} needs an entry, and cannot be edited: {error}"
        fix = f"add to its Exercise: {entry}"
        raise HermeticError("X_EXERCISE_FILE_UNEDITABLE", cause, fix, at=str(path)) from None


def _edited(old: bytes, entry: bytes) -> bytes:
    tree, lines = ast.parse(old), old.splitlines(keepends=True)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    calls = [call for call in calls if ast.unparse(call.func) == "hermetic.Exercise"]
    if len(calls) != 1 or any(each.arg is None for each in calls[0].keywords):
        raise _Uneditable("it has no single hermetic.Exercise(...) with its fields written out")
    [call], (name, _, content) = calls, entry.partition(b"=")

    def start(node: ast.expr | ast.keyword) -> int:
        return len(b"".join(lines[: node.lineno - 1])) + node.col_offset

    def end(node: ast.expr | ast.keyword) -> int:
        return len(b"".join(lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)

    def first_in(holder: ast.expr, item: ast.expr | ast.keyword | None, added: bytes) -> bytes:
        """In front, where no comment or trailing comma is in the way."""
        if item is None:
            return old[: end(holder) - 1] + added + old[end(holder) - 1 :]
        margin = lines[item.lineno - 1][: item.col_offset]
        gap = b" " if margin.strip() else (b"\r\n" if b"\r\n" in old else b"\n") + margin
        return old[: start(item)] + added + b"," + gap + old[start(item) :]

    given = next((each.value for each in call.keywords if each.arg == name.decode()), None)
    if given is None:
        return first_in(call, next(iter(call.keywords), None), entry)
    if isinstance(given, ast.List | ast.Tuple) and name == b"setup":
        return first_in(given, next(iter(given.elts), None), content)
    # It stays one function, since tests may call it.
    if isinstance(given, ast.Lambda) and re.match(
        r"lambda network: \[?network\.mock\(", ast.unparse(given)
    ):
        body, mock = given.body, content.partition(b": ")[2]
        if isinstance(body, ast.List):
            return first_in(body, body.elts[0], mock)
        return (
            old[: start(body)]
            + b"[%b, %b]" % (mock, old[start(body) : end(body)])
            + old[end(body) :]
        )
    if not isinstance(given, ast.Dict) or None in given.keys:
        raise _Uneditable(f"its `{name.decode()}` is not in a form that can be added to")
    wanted = ast.parse(content, mode="eval").body
    assert isinstance(wanted, ast.Dict)
    if {ast.dump(key) for key in given.keys if key} & {ast.dump(k) for k in wanted.keys if k}:
        raise _Uneditable("it has an override of that name, which does not get through")
    return first_in(given, next(iter(given.keys), None), content[1:-1])
