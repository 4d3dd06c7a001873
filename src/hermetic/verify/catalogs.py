"""One gettext catalog, and what is wrong within it."""

import re
from collections.abc import Iterator
from pathlib import Path

import polib

from hermetic.errors import HermeticError

LARGEST = 16 << 20
_PLACEHOLDER = re.compile(r"(?<!%)%\((\w+)\)")


class Catalog:
    def __init__(self, root: Path, name: str) -> None:
        self.name, path = name, Path(name)
        try:
            if (root / name).stat().st_size > LARGEST:
                raise ValueError(f"it is larger than {LARGEST >> 20} MiB")
            self._file = polib.pofile(str(root / name))
        except (OSError, ValueError) as error:
            line = re.search(r"\(line (\d+)\)", str(error))
            raise HermeticError(
                "X_I18N_CATALOG",
                f"{name} is not a gettext catalog: {str(error).replace(f'{root}/', '')}",
                "correct it, and save it in the charset that its header names",
                at=f"{name}:{line[1] if line else 1}",
            ) from None
        self.entries = [entry for entry in self._file if not entry.obsolete]
        self.locale = self._file.metadata.get("Language") or path.stem
        if path.parent.name == "LC_MESSAGES":
            self.locale = path.parent.parent.name

    def faults(self, *, is_source: bool) -> Iterator[HermeticError]:
        """One finding for each kind, since a new language lacks hundreds of entries."""
        entries = self.entries
        fuzzy = [entry for entry in entries if entry.fuzzy]
        sure = [entry for entry in entries if not entry.fuzzy]
        fix = "check each translation, and remove its `fuzzy` flag"
        yield from self._fault("X_I18N_FUZZY", fuzzy, "fuzzy, and so not used", fix)
        if not is_source:
            empty = [entry for entry in sure if not all(_forms(entry))]
            yield from self._fault("X_I18N_MISSING", empty, "not translated", "fill in each msgstr")
        plural = [entry for entry in sure if entry.msgid_plural and any(_forms(entry))]
        if forms := re.search(r"nplurals\s*=\s*(\d+)", self._file.metadata.get("Plural-Forms", "")):
            plural = [entry for entry in plural if len(entry.msgstr_plural) != int(forms[1])]
            cause = f"not in the {forms[1]} plural forms of its header"
            fix = f"give each msgstr[0] to msgstr[{int(forms[1]) - 1}]"
        else:
            cause = "plural, with no Plural-Forms header"
            fix = (
                'add its rule to the header, as in "Plural-Forms: nplurals=2; plural=(n != 1);\\n"'
            )
        yield from self._fault("X_I18N_CATALOG", plural, cause, fix)
        strange = [entry for entry in sure if _has_unknown_placeholder(entry)]
        cause, fix = "translated with an unknown %(name)s", "use only the names in its msgid"
        yield from self._fault("X_I18N_CATALOG", strange, cause, fix)

    def _fault(
        self, code: str, entries: list[polib.POEntry], problem: str, fix: str
    ) -> Iterator[HermeticError]:
        if entries:
            count = "1 entry is" if len(entries) == 1 else f"{len(entries)} entries are"
            first = ", ".join(repr(entry.msgid[:60]) for entry in entries[:3])
            cause = f"in {self.locale}, {count} {problem}: {first}{', ...' * (len(entries) > 3)}"
            yield HermeticError(code, cause, fix, at=f"{self.name}:{entries[0].linenum or 1}")


def _forms(entry: polib.POEntry) -> list[str]:
    return list(entry.msgstr_plural.values()) or [entry.msgstr]


def _has_unknown_placeholder(entry: polib.POEntry) -> bool:
    known = set(_PLACEHOLDER.findall(f"{entry.msgid} {entry.msgid_plural}"))
    return not known.issuperset(_PLACEHOLDER.findall(" ".join(_forms(entry))))
