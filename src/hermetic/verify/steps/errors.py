"""Each code of the project's declared exception has a fix and an entry in its docs."""

import re
import sys
from collections.abc import Mapping
from pkgutil import resolve_name

from hermetic.errors import HermeticError
from hermetic.tables import Table
from hermetic.verify import syntax
from hermetic.verify.raised import Family
from hermetic.verify.step import Context, Outcome


def run(context: Context) -> Outcome:
    settings = context.settings.table("errors").only("base", "codes", "docs", "exempt")
    if not settings.content:
        return Outcome(skipped="no exception base is declared")
    if not (base := settings.target("base")):
        raise settings.invalid("base", "is missing", 'write base = "shop.errors:ShopError"')
    exempt, docs = settings.reasons("exempt"), settings.text("docs") or "docs/errors.md"
    findings: list[HermeticError] = []
    names = [n for n in context.files if not (syntax.TEST.search(n) or syntax.matches(n, exempt))]
    trees = {name: tree for name, _, tree in syntax.trees(context, names, findings)}
    family = Family(base.partition(":")[2], trees)
    if not family.at:
        fix = "name the class that your coded exceptions inherit from"
        return Outcome([*findings, settings.invalid("base", "is no class of this project", fix)])
    table = _table(context, settings)
    places: dict[str, str] = {}
    for code, at, has_fix in family.uses():
        places.setdefault(code, at)
        if table is not None and code not in table:
            fix = f'add "{code}" to {settings.content["codes"]}'
            findings.append(HermeticError("X_ERROR_CODE", f"{code} is not declared", fix, at=at))
        elif table is None and not has_fix:
            fix = 'pass fix="what to do" here, or set `fix` on the class'
            findings.append(HermeticError("X_ERROR_CODE", f"{code} has no fix", fix, at=at))
    for code, entry in (table or {}).items():
        at = places.setdefault(code, family.at)
        if not _has_fix(entry):
            fix = f"give its entry in {settings.content['codes']} a fix"
            findings.append(HermeticError("X_ERROR_CODE", f"{code} has no fix", fix, at=at))
    pages = [context.config.root / name for name in context.files if syntax.matches(name, [docs])]
    text = "\n".join(page.read_text(errors="replace") for page in pages).replace("\\_", "_")
    words = set(re.findall(r"\w+(?:[.:/-]\w+)*", text))
    for code, at in places.items():
        if code not in words and not re.search(rf"(?<![\w.-]){re.escape(code)}(?![\w-])", text):
            fix = f"add an entry for {code} to {docs}"
            findings.append(HermeticError("X_ERROR_CODE", f"{code} is not documented", fix, at=at))
    if not places:
        return Outcome(findings, skipped=f"no code of {base} was found")
    unread = f", and {family.computed} computed and not checked" if family.computed else ""
    return Outcome(findings, note=f"{len(places)} codes{unread}")


def _table(context: Context, settings: Table) -> dict[str, object] | None:
    if not (target := settings.target("codes")):
        return None
    context.at(f"importing {target}")
    sys.path[:0] = [str(context.config.root), str(context.config.root / "src")]
    fix = "name a dict from each code to its fix, in a module that imports on its own"
    try:
        found = resolve_name(target)
    except (Exception, SystemExit) as error:
        raise settings.invalid("codes", f"cannot be imported: {error!r}", fix) from None
    if not isinstance(found, Mapping):
        raise settings.invalid("codes", "is not a mapping", fix)
    return {str(getattr(code, "value", code)): entry for code, entry in found.items()}


def _has_fix(entry: object) -> bool:
    if isinstance(entry, Mapping):
        entry = entry.get("fix")
    elif hasattr(entry, "fix"):
        entry = entry.fix
    elif isinstance(entry, tuple | list):
        entry = entry[-1] if len(entry) > 1 else None
    return isinstance(entry, str) and bool(entry.strip())
