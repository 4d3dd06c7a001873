"""Hold what the shards measured against the floor, in exact fractions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from hermetic.errors import HermeticError
from hermetic.verify.coverage.settings import MEASURES, Settings
from hermetic.verify.step import Outcome

if TYPE_CHECKING:
    from hermetic.verify.coverage.outlines import Measured

BAR = 95
_SLACK = Fraction(3, 2)
_WORST = 10
_RANGES = 8


@dataclass(frozen=True)
class _Tally:
    """One measure: for each file, what there is and what was missed."""

    files: dict[str, tuple[list[int], list[int]]]

    @property
    def total(self) -> int:
        return sum(len(every) for every, _ in self.files.values())

    @property
    def covered(self) -> int:
        return self.total - sum(len(missed) for _, missed in self.files.values())

    @property
    def percent(self) -> Fraction:
        return Fraction(100 * self.covered, self.total) if self.total else Fraction(100)

    def worst(self) -> list[str]:
        """Those with the most to gain."""
        missing = [name for name, (_, missed) in self.files.items() if missed]
        return sorted(missing, key=lambda name: (-len(self.files[name][1]), name))[:_WORST]

    def describe(self, name: str) -> str:
        every, missed = self.files[name]
        return f"{name}: {len(missed)} of {len(every)} missed, at {_ranges(every, missed)}"


def judge(settings: Settings, shards: "Sequence[dict[str, Measured]]") -> Outcome:
    tallies = {measure: _tally(measure, shards) for measure in MEASURES}
    if not tallies["lines"].total:
        findings = [unmeasured("no statement is left to measure")] if settings.floors else []
        return Outcome(findings, note="no source to measure")
    findings = [
        error
        for measure, floor in settings.floors.items()
        if (error := _compare(settings, measure, tallies[measure], floor))
    ]
    if error := _unstated(settings, tallies):
        findings.append(error)
    facts = {
        measure: {
            "covered": tally.covered,
            "total": tally.total,
            "percent": float(tally.percent),
            "worst": {name: tally.files[name][1] for name in tally.worst()},
        }
        for measure, tally in tallies.items()
    }
    note = ", ".join(f"{name} {_cut(t.percent, 1)}%" for name, t in tallies.items() if t.total)
    return Outcome(findings, note=note, facts={"coverage": facts})


def unmeasured(why: str) -> HermeticError:
    return HermeticError(
        "X_COVERAGE_UNMEASURED",
        f"the project has a coverage floor, and {why}",
        "restore the unit tests, and check `source` and `exclude` in `coverage` under "
        "[tool.hermetic.verify]",
    )


def _tally(measure: str, shards: "Sequence[dict[str, Measured]]") -> _Tally:
    every: dict[str, set[int]] = {}
    covered: dict[str, set[int]] = {}
    for shard in shards:
        for name, measured in shard.items():
            every.setdefault(name, set()).update(measured[measure][0])
            covered.setdefault(name, set()).update(measured[measure][1])
    return _Tally(
        {name: (sorted(all_), sorted(all_ - covered[name])) for name, all_ in every.items()}
    )


def _compare(
    settings: Settings, measure: str, tally: _Tally, floor: Fraction
) -> HermeticError | None:
    stands = (
        f"{_cut(tally.percent, 2)}% of {measure} are covered ({tally.covered} of {tally.total})"
    )
    if tally.percent < floor:
        worst = tally.worst()
        fix = f"cover {math.ceil(floor * tally.total / 100) - tally.covered} more with unit tests"
        if not tally.covered:
            fix += ". If tests import an installed copy of the code: pip install -e ."
        return HermeticError(
            "X_COVERAGE_BELOW_FLOOR",
            "\n".join(
                [f"{stands}, under the floor of {float(floor)}%", *map(tally.describe, worst)]
            ),
            fix,
            at=f"{worst[0]}:{tally.files[worst[0]][1][0]}",
        )
    if floor < BAR and tally.percent - floor > _SLACK:
        return HermeticError(
            "X_COVERAGE_FLOOR_STALE",
            f"{stands}, well over the floor of {float(floor)}%, which would let that be lost",
            f"write {measure} = {_earned(tally)} in `coverage` under [tool.hermetic.verify]",
            at=str(settings.table.path),
        )
    return None


def _unstated(settings: Settings, tallies: dict[str, _Tally]) -> HermeticError | None:
    if absent := [measure for measure in MEASURES if measure not in settings.floors]:
        cause = f"the project states no coverage floor for {' or '.join(absent)}"
    elif min(settings.floors.values()) < BAR and not settings.reason:
        cause = f"a coverage floor under {BAR}% needs a reason"
    else:
        return None
    keys = [f"{measure} = {_earned(tally)}" for measure, tally in tallies.items()]
    if any(tally.percent < BAR for tally in tallies.values()):
        keys.append(f'reason = "why it is under {BAR} for now"')
    fix = f"write under [tool.hermetic.verify]: coverage = {{ {', '.join(keys)} }}"
    return HermeticError("X_COVERAGE_FLOOR_UNSTATED", cause, fix, at=str(settings.table.path))


def _earned(tally: _Tally) -> int:
    return min(BAR, math.floor(tally.percent))


def _cut(percent: Fraction, places: int) -> str:
    """Never rounded up, so a figure under the floor cannot read as the floor."""
    return f"{math.floor(percent * 10**places) / 10**places:.{places}f}"


def _ranges(every: list[int], missed: list[int]) -> str:
    before = dict(zip(every[1:], every, strict=False))
    runs: list[list[int]] = []
    for line in missed:
        if runs and runs[-1][1] == before[line]:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    shown = [str(first) if first == last else f"{first}-{last}" for first, last in runs[:_RANGES]]
    return ", ".join(shown + ["..."] * (len(runs) > _RANGES))
