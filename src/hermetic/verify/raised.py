"""The codes that an exception class and its descendants are given, read without importing them.

Classes and constants are known by their last name, whatever module they are in.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator

from hermetic.verify.syntax import assignments, last_name

Use = tuple[str, str, bool]
"""A code, its place, and whether it has a fix there."""


class Family:
    def __init__(self, base: str, trees: dict[str, ast.Module]) -> None:
        self.at = ""
        """Where the base is defined, if it is."""
        self.computed = 0
        """How many codes `uses` could not read."""
        self._calls: list[tuple[str, str, ast.Call]] = []
        self._constants: dict[str, set[object]] = defaultdict(set)
        self._members: list[tuple[str, list[ast.ClassDef]]] = []
        self._lineages: dict[str, list[ast.ClassDef]] = {}
        self._heirs: dict[str, list[tuple[str, ast.ClassDef]]] = defaultdict(list)
        pending: list[tuple[str, list[ast.ClassDef]]] = []
        for file, tree in trees.items():
            for node in self._read(file, tree):
                if node.name == base:
                    self.at = f"{file}:{node.lineno}"
                    pending.append((file, [node]))
        while pending:
            file, lineage = pending.pop()
            self._members.append((file, lineage))
            self._lineages[lineage[0].name] = lineage
            pending += [(f, [heir, *lineage]) for f, heir in self._heirs.pop(lineage[0].name, ())]

    def _read(self, file: str, tree: ast.Module) -> Iterator[ast.ClassDef]:
        nodes = list(ast.walk(tree))
        aliases = {n.asname: n.name for n in nodes if isinstance(n, ast.alias) and n.asname}
        for name, content in assignments(nodes):
            if name.isupper() and isinstance(content, ast.Constant):
                self._constants[name].add(content.value)
        for node in nodes:
            if isinstance(node, ast.Call):
                name = last_name(node.func)
                self._calls.append((file, aliases.get(name, name), node))
            elif isinstance(node, ast.ClassDef):
                for name in map(last_name, node.bases):
                    self._heirs[aliases.get(name, name)].append((file, node))
                yield node

    def uses(self) -> list[Use]:
        found: list[Use] = []
        for file, lineage in self._members:
            if code := dict(assignments(lineage[0].body)).get("code"):
                calls = [call for _, name, call in self._calls if name == lineage[0].name]
                fixes = [_says(_argument(call, "fix", lineage)) for call in calls]
                has_fix = _inherits_fix(lineage) or (bool(fixes) and all(fixes))
                found += [(c, f"{file}:{code.lineno}", has_fix) for c in self._codes(code)]
            for call in ast.walk(lineage[0]):
                if isinstance(call, ast.Call) and last_name(call.func) == "__init__":
                    found += self._given(file, call, lineage[1:], _inherits_fix(lineage))
        for file, name, call in self._calls:
            if lineage := self._lineages.get(name, []):
                found += self._given(file, call, lineage, _inherits_fix(lineage))
        return found

    def _given(
        self, file: str, call: ast.Call, lineage: list[ast.ClassDef], fixed: bool
    ) -> list[Use]:
        code = _argument(call, "code", lineage)
        has_fix = fixed or _says(_argument(call, "fix", lineage))
        return [(c, f"{file}:{call.lineno}", has_fix) for c in (self._codes(code) if code else ())]

    def _codes(self, node: ast.expr) -> list[str]:
        if isinstance(node, ast.IfExp):
            return self._codes(node.body) + self._codes(node.orelse)
        values = (
            {node.value} if isinstance(node, ast.Constant) else self._constants[last_name(node)]
        )
        if len(values) != 1:
            self.computed += 1
            return []
        return [str(each) for each in values if each]


def _says(fix: ast.expr | None) -> bool:
    return bool(str(fix.value or "").strip()) if isinstance(fix, ast.Constant) else fix is not None


def _inherits_fix(lineage: list[ast.ClassDef]) -> bool:
    for member in lineage:
        if fix := dict(assignments(member.body)).get("fix"):
            return _says(fix)
        if any(isinstance(node, ast.FunctionDef) and node.name == "fix" for node in member.body):
            return True
    return False


def _argument(call: ast.Call, name: str, lineage: list[ast.ClassDef]) -> ast.expr | None:
    positional = zip(_parameters(lineage), call.args, strict=False)
    return (dict(positional) | {each.arg or "": each.value for each in call.keywords}).get(name)


def _parameters(lineage: list[ast.ClassDef]) -> list[str]:
    """Those of the nearest __init__, or else the fields of a dataclass."""
    for member in lineage:
        for node in member.body:
            if isinstance(node, ast.FunctionDef) and node.name == "__init__":
                return [each.arg for each in (*node.args.posonlyargs, *node.args.args)][1:]
    body = [node for member in reversed(lineage) if member.decorator_list for node in member.body]
    return list(dict.fromkeys(last_name(n.target) for n in body if isinstance(n, ast.AnnAssign)))
