"""Run the project's guards/*.py, and the shipped guards that it names, on its Python files."""

import ast
import io
import re
import sys
import tokenize
import traceback
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from hermetic import guards
from hermetic.errors import HermeticError, nearest
from hermetic.verify import syntax
from hermetic.verify.step import Context, Outcome

Check = Callable[[Path, ast.Module], Iterable[tuple[Any, str, str]] | None]
_EXCUSE = re.compile(r"#\s*hermetic:\s*allow\s+([\w-]+)\s*:\s*[^\s#]")


def run(context: Context) -> Outcome:
    settings = context.settings.table("guards").only("use", "exempt")
    exempt = settings.reasons("exempt")
    checks: dict[str, Check] = {}
    for name in settings.strings("use"):
        shipped = [module.name.replace("_", "-") for module in iter_modules(guards.__path__)]
        if name not in shipped:
            fix = f'did you mean "{nearest(name, shipped)}"? Valid here: {", ".join(shipped)}'
            raise settings.invalid("use", f'holds "{name}", which is no shipped guard', fix)
        checks[name] = import_module(f"{guards.__name__}.{name.replace('-', '_')}").check
    findings: list[HermeticError] = []
    own = _own(context.config.root)
    for file in own:
        context.at(file)
        try:
            checks[file] = _load(context.config.root, file)
        except (Exception, SystemExit) as error:
            findings.append(_broken(file, "on loading", error))
    if not checks:
        return Outcome(findings, skipped="it has no guards")
    note, count = f"{len(checks)} guards", 0
    names = [n for n in context.files if n not in own and not syntax.matches(n, exempt)]
    for name, source, tree in syntax.trees(context, names, findings):
        count += 1
        for guard, check in list(checks.items()):
            context.at(f"{guard} on {name}")
            try:
                faults = [
                    (_line(at), cause, fix) for at, cause, fix in check(Path(name), tree) or ()
                ]
            except (Exception, SystemExit) as error:
                findings.append(_broken(guard, f"on {name}", error))
                del checks[guard]
            else:
                findings += _unexcused(Path(guard).stem, name, source, faults)
    if not count:
        return Outcome(findings, skipped="its guards have no file to check")
    return Outcome(findings, note=f"{note} on {count} files")


def _own(root: Path) -> list[str]:
    paths = sorted(root.glob("guards/[!_.]*.py"))
    if (root / "guards/__init__.py").exists():  # It may be the app's own package of that name.
        paths = [p for p in paths if re.search(rb"def check\(\s*\w*path\b", p.read_bytes())]
    return [f"guards/{path.name}" for path in paths]


def _load(root: Path, file: str) -> Check:
    if str(root) not in sys.path:
        sys.path.append(str(root))
    module = ModuleType(f"_hermetic_guard_{Path(file).stem}")
    module.__file__ = str(root / file)
    sys.modules[module.__name__] = module
    exec(compile((root / file).read_bytes(), file, "exec"), vars(module))
    if "check" not in vars(module):
        raise AttributeError("it defines no check")
    check: Check = module.check
    return check


def _line(where: Any) -> int:
    return 1 if isinstance(where, ast.Module) else int(getattr(where, "lineno", where))


def _unexcused(
    guard: str, name: str, source: bytes, faults: list[tuple[int, str, str]]
) -> list[HermeticError]:
    excused = set()
    if faults and b"hermetic:" in source:
        lines = io.StringIO(source.decode("utf-8-sig", "replace").replace("\ufffd", "x"), None)
        for token in tokenize.generate_tokens(lines.readline):
            if token.type == tokenize.COMMENT and guard in _EXCUSE.findall(token.string):
                above = token.line.lstrip().startswith("#")
                excused.add(token.start[0] + above)
    excuse = f"or excuse the line: # hermetic: allow {guard}: WHY"
    return [
        HermeticError("X_GUARD", f"{guard}: {cause}", f"{fix}\n{excuse}", at=f"{name}:{line}")
        for line, cause, fix in sorted(faults, key=lambda fault: fault[0])
        if line not in excused
    ]


def _broken(guard: str, when: str, error: BaseException) -> HermeticError:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == guard]
    return HermeticError(
        "X_GUARD_BROKEN",
        f"{guard} failed {when}: {type(error).__name__}: {error}",
        "give it a `def check(path, tree)` that yields (node or line, cause, fix), or start its "
        "file's name with _ if it is no guard",
        at=f"{guard}:{lines[-1] if lines else getattr(error, 'lineno', 1)}",
    )
