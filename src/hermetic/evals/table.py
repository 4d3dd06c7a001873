"""The scores of an eval beside its baseline's."""

from collections.abc import Mapping
from statistics import fmean

from hermetic.evals.trial import Result

_HEAD = ("case", "score", "baseline", "change", "turns", "calls", "tokens", "")


def means(now: Mapping[str, float], before: Mapping[str, float]) -> tuple[float, float | None]:
    """Over the cases that both have, so that an easy new case hides no drop."""
    if shared := [name for name in now if name in before]:
        return fmean(now[name] for name in shared), fmean(before[name] for name in shared)
    return fmean(now.values()), None


def lines(results: Mapping[str, Result], before: Mapping[str, float]) -> list[str]:
    rows: list[tuple[str, ...]] = [_HEAD]
    for name, result in results.items():
        run, why = result.run, " ".join((result.failure or "").split())
        counts = (str(n) for n in (len(run.turns), len(run.calls), run.usage.total))
        rows.append((name, *_compared(result.score, before.get(name)), *counts, why))
    gone = [name for name in before if name not in results]
    rows += [(name, "-", f"{before[name]:.2f}", "removed", "", "", "", "") for name in gone]
    now = {name: result.score for name, result in results.items()}
    rows.append(("(mean)", *_compared(*means(now, before)), "", "", "", ""))
    first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join((name.ljust(first), *map(str.rjust, cells, widths), why)).rstrip()
        for name, *cells, why in rows
    ]


def _compared(score: float, before: float | None) -> tuple[str, str, str]:
    if before is None:
        return f"{score:.2f}", "-", "new"
    change = round(score - before, 2)
    return f"{score:.2f}", f"{before:.2f}", f"{change:+.2f}" if change else ""
