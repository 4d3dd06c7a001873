"""Each marked message is translated in each locale, and settings and catalogs name the same ones."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hermetic.errors import HermeticError
from hermetic.verify import messages, syntax
from hermetic.verify.messages import Message
from hermetic.verify.step import Context, Outcome

if TYPE_CHECKING:
    from hermetic.verify.catalogs import Catalog

_SETTINGS = re.compile(r"(?:^|/)(?:settings|config)\w*(?:/\w+)?\.py$")


def run(context: Context) -> Outcome:
    settings = context.settings.table("i18n").only("locales", "source", "exempt")
    exempt, source = settings.reasons("exempt"), _key(settings.text("source") or "en")
    registered = dict.fromkeys(settings.strings("locales"), "pyproject.toml:1")
    if not registered and not any(name.endswith(".po") for name in context.files):
        return Outcome(skipped="there is no gettext catalog")
    from hermetic.verify.catalogs import Catalog

    names = [name for name in context.files if not syntax.matches(name, exempt)]
    findings: list[HermeticError] = []
    catalogs = []
    for name in (name for name in names if name.endswith(".po")):
        context.at(name)
        try:
            catalogs.append(Catalog(context.config.root, name))
        except HermeticError as error:
            findings.append(error)
    if not (catalogs or registered):
        return Outcome(findings, skipped="every catalog is exempt")
    all_read = not findings
    marked: list[tuple[str, Message]] = []
    in_settings: dict[str, str] = {}
    code = [name for name in names if not syntax.TEST.search(name)]
    for name, _, tree in syntax.trees(context, code, findings):
        marked += [(name, message) for message in messages.in_python(tree)]
        if _SETTINGS.search(name):
            in_settings |= _languages(name, tree)
    for name in code:
        if name.endswith(messages.TEMPLATES):
            context.at(name)
            text = (context.config.root / name).read_text("utf-8-sig", errors="replace")
            marked += [(name, message) for message in messages.in_template(text)]
    registered = registered or in_settings
    if all_read and registered:
        # A locale whose catalog is exempt still has one.
        folders = {part for n in context.files if n.endswith(".po") for part in n.split("/")[-3:-2]}
        findings += _unmatched(registered, catalogs, {source, *map(_key, folders)}, source)
    for catalog in catalogs:
        findings += catalog.faults(is_source=_serves(source, _key(catalog.locale)))
    if all_read:
        findings += _absent(marked, [c for c in catalogs if not _serves(source, _key(c.locale))])
    unlisted = "" if registered else ", and no list of locales to compare"
    return Outcome(findings, note=f"{len(marked)} messages, {len(catalogs)} catalogs{unlisted}")


def _key(locale: str) -> str:
    return locale.lower().replace("_", "-")


def _serves(catalog: str, wanted: str) -> bool:
    """gettext falls back from de-at to de."""
    return f"{wanted}-".startswith(f"{catalog}-")


def _languages(name: str, tree: ast.Module) -> dict[str, str]:
    """The codes of a LANGUAGES that is written out, as Django's and Flask's settings have it."""
    found: dict[str, str] = {}
    for target, content in syntax.assignments(ast.walk(tree)):
        if target == "LANGUAGES":
            items = content.keys if isinstance(content, ast.Dict) else getattr(content, "elts", [])
            codes = [syntax.string((getattr(item, "elts", None) or [item])[0]) for item in items]
            if all(codes):
                found |= {str(code): f"{name}:{content.lineno}" for code in codes}
    return found


def _unmatched(
    registered: dict[str, str], catalogs: "list[Catalog]", present: set[str], source: str
) -> Iterator[HermeticError]:
    present = present | {_key(catalog.locale) for catalog in catalogs}
    for locale, at in registered.items():
        if not any(_serves(each, _key(locale)) for each in present):
            fix = (
                "create its catalog or unlist it. If the messages are written in it, set "
                f'source = "{locale}" under [tool.hermetic.verify.i18n]'
            )
            yield HermeticError("X_I18N_LOCALE", f"the locale {locale} has no catalog", fix, at=at)
    listed_in = next(iter(registered.values())).rpartition(":")[0]
    for catalog in catalogs:
        if not any(_serves(_key(catalog.locale), _key(each)) for each in (*registered, source)):
            cause = f"{catalog.locale} has a catalog, but is not among the project's locales"
            fix = f'list "{_key(catalog.locale)}" in {listed_in}, or remove the catalog'
            yield HermeticError("X_I18N_LOCALE", cause, fix, at=f"{catalog.name}:1")


def _absent(
    marked: list[tuple[str, Message]], catalogs: "list[Catalog]"
) -> Iterator[HermeticError]:
    """A locale's catalogs count as one, as they do when Django looks a message up."""
    known: dict[str, set[tuple[str | None, str, bool, bool]]] = defaultdict(set)
    for catalog in catalogs:
        if not catalog.name.endswith("djangojs.po"):
            keys = known[catalog.locale]
            for entry in catalog.entries:
                for plural in {False, bool(entry.msgid_plural)}:
                    keys.add((entry.msgctxt, entry.msgid, plural, True))
                    keys.add((entry.msgctxt, messages.loosely(entry.msgid), plural, False))
    seen = set()
    for name, (line, context, text, plural) in marked:
        exact = name.endswith(".py")
        key = (context, text if exact else messages.loosely(text), plural, exact)
        if key not in seen and (lacking := [each for each in known if key not in known[each]]):
            yield HermeticError(
                "X_I18N_MISSING",
                f"{key[1][:80]!r} has no {'plural ' * plural}entry in {', '.join(lacking)}",
                "run django-admin makemessages --all, or pybabel extract and update. Then translate it",
                at=f"{name}:{line}",
            )
        seen.add(key)
