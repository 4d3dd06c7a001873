"""A pass as JSON and as text, with its findings grouped by cause."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from hermetic.errors import HermeticError
from hermetic.exercise import baseline
from hermetic.exercise.results import PROOFS, Finding, Pass, Record

OUTCOMES = ("reached", "defect", "unreached", "refused", "off")
_GRAVEST_FIRST = ("tenant", "schema", "crash", "contract", "scale", "plans")
_SLOWEST, _NAMED, _LONGEST_LINE = 5, 8, 400

Group = list[Finding]


@dataclass
class Report:
    result: Pass
    judged: baseline.Judgement

    @cached_property
    def groups(self) -> list[Group]:
        return grouped(self.judged.red)

    @cached_property
    def counts(self) -> dict[str, int]:
        records = self.result.records
        outcomes = Counter(record.outcome for record in records)
        jobs = sum(record.name.startswith("job:") for record in records)
        return {
            **{"operations": len(records) - jobs, "jobs": jobs},
            **{outcome: outcomes[outcome] for outcome in OUTCOMES},
            **{"findings": len(self.groups), "known": len(grouped(self.judged.known))},
        }

    def verdicts(self, proof: str) -> dict[str, int]:
        words = (record.verdicts.get(proof) for record in self.result.records)
        return dict(sorted(Counter(filter(None, words)).items()))

    @cached_property
    def phases(self) -> dict[str, int]:
        """Milliseconds, summed over the workers."""
        spent: dict[str, float] = {}
        for record in (self.result.app, *self.result.records):
            for phase, seconds in record.phases.items():
                spent[phase] = spent.get(phase, 0) + seconds
        return _ms(spent)

    @cached_property
    def slowest(self) -> list[Record]:
        return sorted(self.result.records, key=lambda record: -record.ms)[:_SLOWEST]

    def errors(self) -> list[HermeticError]:
        """One for each cause."""
        return [self._error(group) for group in self.groups]

    def _error(self, group: Group) -> HermeticError:
        first, *others = group
        cause = first.cause
        if first.subject.removeprefix("job:") not in cause and first.subject in self.result.names:
            cause = f"{first.subject}: {cause}"
        if names := [each.subject for each in others]:
            more = f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
            cause += f"\nalso on {', '.join(names[:_NAMED])}{more}"
        replay = self.result.replay(first.subject)
        fix = first.fix if replay in first.fix else f"{first.fix}\nreplay: {replay}"
        return HermeticError(first.code, cause, fix, at=first.at)

    def data(self) -> dict[str, Any]:
        result = self.result
        return {
            "seed": result.seed,
            "workers": result.workers,
            "counts": self.counts | {proof: self.verdicts(proof) for proof in PROOFS},
            "ms": result.ms,
            "phases": self.phases,
            "slowest": [{"name": record.name, "ms": record.ms} for record in self.slowest],
            "app": {"findings": self._findings(result.app)},
            "records": [self._record(record) for record in result.records],
        }

    def _record(self, record: Record) -> dict[str, Any]:
        return {
            **{"name": record.name, "outcome": record.outcome, "status": record.status},
            **{proof: record.verdicts.get(proof) for proof in PROOFS},
            **{"anonymous": record.anonymous, "statements": record.statements},
            **{"effects": record.effects, "notes": record.notes, "details": record.details},
            **{"findings": self._findings(record), "replay": self.result.replay(record.name)},
            **{"ms": record.ms, "phases": _ms(record.phases)},
        }

    def _findings(self, record: Record) -> list[dict[str, Any]]:
        return [asdict(each) | {"known": self.judged.known.get(each)} for each in record.findings]

    def summary(self) -> str:
        counts = self.counts
        kinds = [
            some(counts[f"{kind}s"], kind) for kind in ("operation", "job") if counts[f"{kind}s"]
        ]
        outcomes = [f"{counts[word]} {word}" for word in OUTCOMES if counts[word]]
        known = f"; {counts['known']} known in the baseline" * bool(counts["known"])
        return f"{' and '.join(kinds)}: {', '.join(outcomes)}{known}"

    def text(self) -> Iterator[str]:
        result = self.result
        for error in self.errors():
            cause = "\n".join(map(_cut, error.cause.splitlines()))
            yield f"{HermeticError(error.code, cause, error.fix, at=error.at)}\n"
        if len(result.records) <= _NAMED:
            yield from self._matrix()
        yield self.summary()
        for proof in PROOFS:
            if words := self.verdicts(proof):
                yield f"  {proof:<9}{', '.join(f'{n} {word}' for word, n in words.items())}"
        spent = ", ".join(f"{name} {seconds(ms)}" for name, ms in self.phases.items() if ms >= 50)
        yield f"  time     {spent}"
        if len(result.records) > _SLOWEST:
            yield f"  slowest  {', '.join(f'{r.name} {seconds(r.ms)}' for r in self.slowest)}"
        found = some(len(self.groups), "finding") if self.groups else "no findings"
        yield f"{found} in {seconds(result.ms)}, on {some(result.workers, 'worker')}, seed {result.seed}"

    def _matrix(self) -> Iterator[str]:
        for record in self.result.records:
            words = [f"{p} {record.verdicts[p]}" for p in PROOFS if p in record.verdicts]
            yield f"{record.name}: {', '.join([record.outcome, *words])}"
            yield from (f"  {proof}: {note}" for proof, note in record.notes.items())
        yield ""


def grouped(findings: Iterable[Finding]) -> list[Group]:
    """Gravest first. What keeps a subject from being reached has a fix of its own to paste."""
    groups: dict[tuple[str, str], Group] = {}
    for each in findings:
        own = each.subject if "UNREACHED" in each.code else ""
        groups.setdefault((each.entry, own), []).append(each)
    return sorted(groups.values(), key=lambda group: _rank(group[0]))


def _rank(finding: Finding) -> int:
    is_crash = finding.proof == "reach" and "DEFECT" in finding.code
    proof = "contract" if is_crash else finding.proof
    return _GRAVEST_FIRST.index(proof) if proof in _GRAVEST_FIRST else len(_GRAVEST_FIRST)


def _cut(line: str) -> str:
    """Of a long statement, the end says more than the columns in the middle."""
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"


def some(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def seconds(ms: int) -> str:
    return f"{ms / 1000:.1f} s" if ms >= 1000 else f"{ms} ms"


def _ms(phases: dict[str, float]) -> dict[str, int]:
    return {phase: round(spent * 1000) for phase, spent in phases.items()}
