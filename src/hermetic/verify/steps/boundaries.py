"""Imports keep to import-linter's contracts, code keeps to the guards, and each
component declares its states."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hermetic.errors import HermeticError
from hermetic.verify import guarding, tools
from hermetic.verify.step import Context, Outcome

_HEADING = re.compile(r"^(\S.*)\n-{2,}$", re.M)
_CHAIN = re.compile(r"^- +(([\w.]+) -> [\w.]+ \(l\.(\d+).*(?:\n +\S.*)*)", re.M)


def run(context: Context) -> Outcome:
    parts = [
        tools.run_all(context, [_IMPORT_LINTER], "import-linter is not configured"),
        guarding.run(context),
    ]
    if context.config.top.table("components").content.keys() - {"routes"}:
        parts.append(_components(context))
    findings = [finding for part in parts for finding in part.findings]
    if all(part.skipped for part in parts):
        return Outcome(findings, ", and ".join(str(part.skipped) for part in parts))
    return Outcome(findings, note=", ".join(part.note for part in parts if part.note))


def _components(context: Context) -> Outcome:
    from hermetic.components.library import Library

    try:
        library = Library(context.config)
        return Outcome(library.problems(), note=f"{len(library.components)} components")
    except HermeticError as error:
        return Outcome([error])


def _lint_imports(box: tools.Toolbox) -> list[HermeticError]:
    # It has no JSON, and wraps its text to the terminal's width.
    done = box.run("lint-imports", "--no-cache", package="import-linter", COLUMNS="1000")
    logo = re.compile("[\u2500-\u257f]{3}")
    text = "\n".join(line.rstrip() for line in done.stdout.splitlines() if not logo.search(line))
    done = replace(done, stdout=re.sub(r"\n{3,}", "\n\n", text))
    if not (counts := re.search(r"^Contracts: (\d+) kept, (\d+) broken", text, re.M)):
        raise tools.failed("lint-imports", done)
    if counts.groups() == ("0", "0"):
        fix = "add a [[tool.importlinter.contracts]], or remove import-linter's settings"
        raise HermeticError("X_TOOL_FAILED", "import-linter has no contract to check", fix)
    _, *parts = _HEADING.split(text.partition("\nBroken contracts\n")[2])
    found = [
        finding
        for contract, details in zip(parts[::2], parts[1::2], strict=True)
        for finding in _broken(box.context, contract, details)
    ]
    return tools.verdict("lint-imports", done, found)


def _broken(context: Context, contract: str, details: str) -> Iterator[HermeticError]:
    chains = _CHAIN.findall(details)
    for chain, module, line in chains:
        stem = "/" + module.replace(".", "/")
        files = [
            n for n in context.files if f"/{n}".endswith((f"{stem}.py", f"{stem}/__init__.py"))
        ]
        yield HermeticError(
            "X_IMPORT_BOUNDARY",
            f'an import breaks "{contract}": ' + re.sub(r"\n +", "\n", chain),
            "remove the import, or move what it needs to a module that both may import",
            at=f"{min(files, key=len)}:{line}" if files else None,
        )
    rest = re.sub(r"(?m)^.* is not allowed to import .*:$", "", _CHAIN.sub("", details)).strip()
    if rest and (not chains or re.search(r"^- ", rest, re.M)):
        cause = f'"{contract}" is broken: ' + re.sub(r"\n+", "\n", rest)
        yield HermeticError("X_IMPORT_BOUNDARY", cause, "change those modules, or the contract")


_IMPORT_LINTER = tools.Tool(
    "import-linter",
    lambda box: box.configures("importlinter", [".importlinter"], ["setup.cfg"]),
    _lint_imports,
)
