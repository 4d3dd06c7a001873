"""Run an eval's cases, hold them to the baseline, and save what was asked for."""

import os
import shlex
import shutil
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from hermetic import cache, instants, ledger
from hermetic.doubles.llm.endpoint import stand_in_keys
from hermetic.errors import HermeticError
from hermetic.evals import baselines, modes, table, tape
from hermetic.evals.baselines import Baseline
from hermetic.evals.declaration import Case, Eval
from hermetic.evals.runs import invalid
from hermetic.evals.trial import Result, Trial, Unrecorded
from hermetic.network import recordings
from hermetic.network.scrubbing import Scrubber
from hermetic.sandbox import Sandbox


class Session:
    def __init__(self, sandbox: Sandbox, declared: Eval, file: Path, name: str, test: str) -> None:
        __tracebackhide__ = True
        self._sandbox, self._declared, self._file = sandbox, declared, file
        self._name, self._test = f"{file.stem}.{name}", test
        self._mode = modes.read()
        self.live = self._mode in ("record", "refresh")
        self._path = file.parent / baselines.FOLDER / f"{self._name}.json"
        root = sandbox.config.root
        self._drafts = cache.project_folder(root) / "evals" / cache.digest(str(self._path))
        self.prompts = [os.path.relpath(root / path, root) for path in declared.prompts]
        self.cassettes = {case.name: self._cassette(case.name) for case in declared.cases}
        self.table: list[str] = []

    def run(self, fixtures: Mapping[str, Any]) -> None:
        __tracebackhide__ = True
        texts = [self._read(name) for name in self.prompts]
        before = baselines.load(self._path)
        if before is None and self._mode is None:
            raise self._missing("this eval has no baseline", "record")
        results = {}
        with nullcontext() if self.live else stand_in_keys():
            for case in self._declared.cases:
                try:
                    results[case.name] = self._play(case, fixtures)
                except Unrecorded:
                    changed = texts and before and before.prompt != baselines.digest(texts)
                    why = (
                        "the prompt has changed"
                        if changed
                        else "it is new, or sends something else"
                    )
                    cause = f"no answer is recorded for the case {case.name!r}: {why}"
                    raise self._missing(cause, "record") from None
        asked = [request for result in results.values() for request in result.run.requests]
        now = Baseline(
            baselines.digest(texts or sorted({request.system for request in asked})),
            ", ".join(sorted({request.model for request in asked})),
            {name: result.score for name, result in results.items()},
        )
        self.table = table.lines(results, before.scores if before else {})
        # An app may have swallowed a refusal, and its scores are then not to be kept.
        for error in ledger.take():
            raise error
        self._conclude(now, before)

    def _conclude(self, now: Baseline, before: Baseline | None) -> None:
        __tracebackhide__ = True
        worthless = not any(now.scores.values())
        if self.live and not worthless:
            for name, path in self.cassettes.items():
                if self._draft(name).exists():
                    tape.keep(self._draft(name), path)
            shutil.rmtree(self._drafts, ignore_errors=True)
        if before and self._mode != "accept" and (drops := self._drops(now, before)):
            fix = f"mend it, or take the lower scores: {self._command('accept')}"
            raise self._error("X_EVAL_THRESHOLD", "\n".join((drops, *self.table)), fix)
        if worthless:
            cause = "\n".join(("every case scored 0, so no drop could ever show", *self.table))
            raise invalid(cause, "mend the run or the scorers")
        if self._mode:
            baselines.save(self._path, now)
            gone = {self._cassette(name) for name in (before.scores if before else ())}
            kept = {str(path).casefold() for path in self.cassettes.values()}
            for path in gone:
                if str(path).casefold() not in kept:
                    path.unlink(missing_ok=True)
        elif before and (difference := _difference(now, before)):
            raise self._missing(difference, "accept")

    def _play(self, case: Case, fixtures: Mapping[str, Any]) -> Result:
        """A recording waits in the cache until every case has run, and a later try starts there."""
        __tracebackhide__ = True
        declared, sandbox, draft = self._declared, self._sandbox, self._draft(case.name)
        sources = [draft] * self.live + [self.cassettes[case.name]] * (self._mode != "refresh")
        scrubber = Scrubber((), declared.redact, declared.keep, match_body=True)
        played = tape.Tape(sources, scrubber, self._command("refresh"))
        with sandbox.scope(f"the case {case.name!r}", key=f"{self._name}::{case.name}"):
            result = Trial(sandbox.gate, declared, case, played, live=self.live).play(fixtures)
        # A run that crashed early must not cut its cassette short.
        if self.live and (played.grew or not result.failure):
            with sandbox.controls.timeline.really():
                now = instants.as_datetime(sandbox.controls.timeline.now())
            cache.claim_project_folder(sandbox.config.root)
            recordings.save(draft, played.content(now.isoformat(timespec="seconds")))
        return result

    def _drops(self, now: Baseline, before: Baseline) -> str | None:
        def fell(to: float, since: float | None, allowed: float) -> bool:
            return since is not None and round(since - to, 6) > allowed

        of_mean, of_case = self._declared.tolerance, self._declared.case_tolerance
        found = []
        if fell(*table.means(now.scores, before.scores), of_mean):
            found.append(f"the mean fell by more than {of_mean:g}")
        if cases := [n for n, to in now.scores.items() if fell(to, before.scores.get(n), of_case)]:
            found.append(f"{_listed(cases)} fell by more than {of_case:g}")
        return ", and ".join(found) or None

    def _read(self, name: str) -> str:
        __tracebackhide__ = True
        try:
            if (path := self._sandbox.config.root / name).stat().st_size > baselines.LARGEST:
                raise OSError(0, f"it is larger than {baselines.LARGEST >> 20} MB")
            return path.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", "it is not UTF-8")
            fix = "name a UTF-8 file by its path from the project's folder"
            raise invalid(f"the prompt {name} cannot be read: {why}", fix) from None

    def _cassette(self, case: str) -> Path:
        return recordings.path_for(self._file, f"{self._name}/{case.replace('/', '%2F')}.json")

    def _draft(self, case: str) -> Path:
        return self._drafts / f"{cache.digest(case)}.json"

    def _command(self, mode: str) -> str:
        return f"{modes.VARIABLE}={mode} pytest {shlex.quote(self._test)}"

    def _missing(self, cause: str, mode: str) -> HermeticError:
        return self._error("X_EVAL_BASELINE_MISSING", cause, self._command(mode))

    def _error(self, code: str, cause: str, fix: str) -> HermeticError:
        return HermeticError(code, cause, fix, at=os.path.relpath(self._path))


def _difference(now: Baseline, before: Baseline) -> str | None:
    if now.prompt != before.prompt:
        return "the baseline is for another prompt"
    if now.model != before.model:
        return f"the baseline is for the model {before.model!r}, and not for {now.model!r}"
    if new := [name for name in now.scores if name not in before.scores]:
        return f"the baseline has no score for {_listed(new)}"
    if gone := [name for name in before.scores if name not in now.scores]:
        return f"the eval no longer has {_listed(gone)}"
    return None


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:5])) + f" and {len(names) - 5} more" * (len(names) > 5)
