"""Each milestone in the roadmap's tables has a status, and a shipped one has its artifacts."""

import re
from collections.abc import Iterator
from glob import iglob
from pathlib import Path

from hermetic.errors import HermeticError
from hermetic.verify.step import Context, Outcome

_STATUSES = ("planned", "in progress", "shipped", "dropped")
_ARTIFACT = re.compile(r"\[[^][]*\]\(([^)#\s]+)[^)]*\)|`([^`]+)`")


def run(context: Context) -> Outcome:
    if not (name := context.settings.text("roadmap")):
        return Outcome(skipped="no roadmap is configured")
    root = context.config.root
    try:
        text = (root / name).read_text("utf-8-sig", errors="replace")
    except OSError as error:
        fix = f"write {name}, or name the right file"
        raise context.settings.invalid(
            "roadmap", f"cannot be read: {error.strerror}", fix
        ) from None
    rows = list(_rows(text))
    findings = [
        HermeticError(
            "X_ROADMAP", f'"{next(iter(row.values()))}" {cause}', fix, at=f"{name}:{line}"
        )
        for line, row in rows
        for cause, fix in _faults(row, root, (root / name).parent)
    ]
    if not rows:
        fix = "list them in a table headed | Milestone | Status | Artifacts |"
        findings = [HermeticError("X_ROADMAP", f"{name} has no milestones", fix, at=f"{name}:1")]
    return Outcome(findings, note=f"{len(rows)} milestones")


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    heads: list[str] = []
    fenced = False
    for number, line in enumerate(text.split("\n"), 1):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().removeprefix("|"))]
        if fenced or "|" not in line:
            heads = []
        elif not heads:
            heads = [cell.strip("*_").lower() for cell in cells]
        elif {"milestone", "status"} & {*heads} and line.strip("|-: \t"):
            yield number, dict(zip(heads, cells, strict=False))


def _faults(row: dict[str, str], root: Path, beside: Path) -> Iterator[tuple[str, str]]:
    status = " ".join(re.findall("[a-z]+", row.get("status", "").lower()))
    if not status.startswith(_STATUSES):
        cause = f'has the unknown status "{row["status"]}"' if status else "has no status"
        yield cause, f"write one of these in its Status column: {', '.join(_STATUSES)}"
    elif status.startswith("shipped"):
        listed = _ARTIFACT.findall(row.get("artifacts", ""))
        local = [(link, path) for link, path in listed if "://" not in link]
        if not local:
            yield "is shipped with no artifact", "name its files in `backticks` under Artifacts"
        for link, path in local:
            folder, wanted = (beside, link) if link else (root, path)
            matched = iglob(wanted, root_dir=folder, recursive=True)  # noqa: PTH207
            if not ((folder / wanted).exists() or any(matched)):
                yield f"is shipped without {wanted}", f"add {wanted}, or mark it as in progress"
