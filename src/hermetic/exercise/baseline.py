"""The committed list of known findings, each with the reason that it may stay."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from hermetic import outputs, tables
from hermetic.errors import HermeticError, unparsed
from hermetic.exercise.results import WHOLE_APP, Finding, Pass

FILE = "exercise-baseline.toml"
VERSION = 1
LARGEST = 4 << 20
_HEAD = f"""\
# Known findings of `hermetic exercise`, each with the reason that it may stay for now.
# `hermetic exercise --accept REASON` rewrites this file. It keeps reasons, but not comments.
version = {VERSION}
"""
Entries = dict[tuple[str, str], str]
"""Reasons, by a subject's name and a finding's."""


@dataclass
class Judgement:
    red: list[Finding] = field(default_factory=list)
    known: dict[Finding, str] = field(default_factory=dict)
    """With their reasons."""


def read(root: Path) -> Entries:
    path = root / FILE
    if not path.exists():
        return {}
    try:
        if path.stat().st_size > LARGEST:
            raise ValueError(f"it is larger than {LARGEST >> 20} MiB")
        document = tables.parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise _invalid("is not UTF-8", "save it as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise _invalid(
            f"cannot be read as TOML: {unparsed(path, error)}", "correct it there"
        ) from None
    version = document.pop("version", None)
    if type(version) is not int or version != VERSION:
        fix = (
            "use the hermetic that wrote it, or remove it and run hermetic exercise --accept REASON"
        )
        raise _invalid(f"has version {version!r}, and this hermetic reads {VERSION}", fix)
    entries: Entries = {}
    for subject, table in document.items():
        if not isinstance(table, dict) or not all(isinstance(r, str) for r in table.values()):
            fix = f'under [{_quoted(subject)}], write each as "CODE what it is about" = "why"'
            raise _invalid(f"holds something other than reasons for {subject}", fix)
        entries |= {(subject, entry): reason for entry, reason in table.items()}
    return entries


def accept(root: Path, entries: Entries, result: Pass, reason: str) -> Entries:
    """Add what is new, drop what is stale, and leave alone what this pass did not look at."""
    stale = _stale(entries, result)
    kept = {name: why for name, why in entries.items() if name not in stale}
    for finding in result.findings:
        if not kept.get(name := (finding.subject, finding.entry), "").strip():
            kept[name] = reason
    lines, last = [_HEAD], None
    for (subject, entry), why in sorted(kept.items()):
        lines += [f"\n[{_quoted(subject)}]\n"] * (subject != last)
        lines.append(f"{_quoted(entry)} = {_quoted(why)}\n")
        last = subject
    outputs.write(root, FILE, "".join(lines).encode(errors="replace"), to=root / FILE)
    return kept


def judge(entries: Entries, result: Pass) -> Judgement:
    judged = Judgement()
    for finding in result.findings:
        if (reason := entries.get((finding.subject, finding.entry))) and reason.strip():
            judged.known[finding] = reason
        else:
            judged.red.append(finding)
    stale = _stale(entries, result)
    for (subject, entry), reason in entries.items():
        if (subject, entry) in stale:
            gone = subject != WHOLE_APP and subject not in result.names
            why = "the app no longer has it" if gone else "the pass no longer finds it"
            code, cause = "X_BASELINE_STALE", f"the baseline lists {entry} on {subject}, but {why}"
            fix = f"remove that line from {FILE}"
            about = WHOLE_APP if gone else subject
        elif not reason.strip() and (result.whole or subject in _ran(result)):
            code, cause = "X_BASELINE_INVALID", f"{entry} on {subject} has no reason to stay"
            fix, about = f"write one on its line in {FILE}", subject
        else:
            continue
        judged.red.append(Finding(about, "baseline", code, f"{subject} {entry}", cause, fix, FILE))
    return judged


def _ran(result: Pass) -> set[str]:
    return {record.name for record in result.records}


def _stale(entries: Entries, result: Pass) -> set[tuple[str, str]]:
    if result.options:  # Other draws, or fewer, may miss what is still there.
        return set()
    cut_short = {record.name for record in result.records if not record.complete}
    judged = {subject for subject, _ in entries} if result.whole else _ran(result)
    judged -= cut_short
    found = {(finding.subject, finding.entry) for finding in result.findings}
    return {name for name in entries if name[0] in judged and name not in found}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _invalid(problem: str, fix: str) -> HermeticError:
    return HermeticError("X_BASELINE_INVALID", f"{FILE} {problem}", fix, at=FILE)
