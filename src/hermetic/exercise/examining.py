"""Put one operation or job through each proof in turn."""

import pickle
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from hermetic import callsite, errors, hooks, ledger, redact
from hermetic.errors import HermeticError
from hermetic.exercise import contracts, crashes, plans, scale, tenancy
from hermetic.exercise.records import A, Reach, Seen, Subject, Verdict
from hermetic.exercise.results import Finding, Record
from hermetic.loops import shapes

if TYPE_CHECKING:
    from hermetic.exercise.world import World


class Examination:
    """It fills in a record, and tells `announce` of each phase before it starts."""

    def __init__(
        self,
        world: "World",
        subject: Subject,
        record: Record,
        announce: Callable[[str, Record], None],
    ) -> None:
        self._world, self._subject, self._record = world, subject, record
        self._announce = announce

    def run(self, runs: int) -> None:
        world, subject, record = self._world, self._subject, self._record
        reach = Reach("unreached")
        with self._phase("reach"):
            reach = world.reach(subject)
            self._note_reach(reach)
        if record.surveyor and record.complete:
            self._announce("survey", record)
            survey(record, "of_subject", world, subject, reach)
        if reach.outcome == "off" or not (record.complete and record.proves):
            return
        with ExitStack() as seats:
            if reach.seen:
                with self._phase("reach"):
                    seats.enter_context(world.seated(subject, reach.recipe))
            self._prove_all(reach, runs)
            with self._phase("reach"):
                seats.close()

    def _prove_all(self, reach: Reach, runs: int) -> None:
        world, subject, record = self._world, self._subject, self._record
        if reach.outcome in ("reached", "defect") and subject.operation:
            self._prove("contract", lambda: contracts.fuzz(world, subject, reach, runs))
            if any(finding.code == "X_CONTRACT_DEFECT" for finding in record.findings):
                record.verdicts["contract"] = "defect"
        if reach.outcome != "refused":
            self._prove("tenant", lambda: tenancy.prove(world, subject, reach))
        if reach.outcome == "reached":
            if not subject.operation:
                self._prove("crash", lambda: crashes.prove(world, subject, reach))
            self._prove("plans", lambda: plans.prove(world, subject, reach))
        if subject.operation and reach.seen:
            with self._phase("anonymous"):
                self._call_anonymously(reach.recipe, reach.seen)
        if reach.outcome == "reached" and reach.seen:
            with self._phase("scale"):
                record.sweep = pickle.dumps((reach.recipe, scale.counts(reach.seen)))

    def sweep(self) -> None:
        """In the larger world."""
        assert self._record.sweep
        recipe, at_2 = pickle.loads(self._record.sweep)
        self._record.sweep = None

        def judge() -> Verdict:
            return scale.judge(self._subject, at_2, scale.counts(self._call(recipe, A)))

        def confirmed() -> Verdict:
            """A worker's first call of something may fill a cache, which is no growth."""
            verdict = judge()
            return judge() if verdict.findings else verdict

        self._prove("scale", confirmed)

    def _call(self, recipe: Any, actor: int | None) -> Seen:
        with self._world.trial(self._subject, recipe):
            call = self._world.call(self._subject, recipe, A)
            return self._world.perform(self._subject, call, actor)

    def _note_reach(self, reach: Reach) -> None:
        record = self._record
        record.outcome = reach.outcome
        # One that was reached may have crashed on legal input on the way there.
        self._add("contract" if reach.outcome == "reached" else "reach", reach.findings)
        if reach.outcome == "off":
            record.notes["reach"] = getattr(
                self._world.exercise.override(record.name), "reason", ""
            )
        if seen := reach.seen:
            record.status = seen.answer.status if self._subject.operation else None
            # What a driver asks on its first connection depends on which worker this is.
            record.statements = sum(bool(shapes.tables(sent.shape)) for sent in seen.statements)
            record.effects = dict(sorted(Counter(each.label for each in seen.effects).items()))

    def _call_anonymously(self, recipe: Any, signed_in: Seen) -> None:
        seen = self._call(recipe, None)
        answer, usual = seen.answer, signed_in.answer
        # A form's view redirects when it has done its work, and so does a refusal, but elsewhere.
        same_redirect = (
            300 <= answer.status == usual.status < 400
            and self._record.outcome == "reached"
            and answer.headers.get("location") == usual.headers.get("location")
        )
        self._record.anonymous = answer.status < 300 or same_redirect
        crashed = answer.error and self._record.outcome != "defect"
        if crashed and (found := contracts.defect(self._subject, seen)):
            cause = f"{found.cause}\nThe caller had not signed in."
            again = HermeticError(found.code, cause, found.fix, at=found.at, meta=found.meta)
            self._add("contract", [again])
            self._record.verdicts["contract"] = "defect"

    def _prove(self, proof: str, prove: Callable[[], Verdict]) -> None:
        record = self._record
        if self._world.sandbox.broken:
            return
        record.verdicts[proof] = "unproven"
        with self._phase(proof):
            verdict = prove()
            record.verdicts[proof] = verdict.status
            self._add(proof, verdict.findings)
            if verdict.note:
                record.notes[proof] = redact.text(verdict.note)
            if verdict.details:
                record.details[proof] = redact.value(proof, dict(verdict.details))

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        """Its failure stops no other."""
        record, started = self._record, time.perf_counter()
        self._announce(name, record)
        hooks.mend()
        try:
            yield
        except Exception as error:
            record.complete = False
            self._add(name, [coded(error, f"the {name} phase of {record.name}")])
        self._add(name, ledger.take())
        record.phases[name] = record.phases.get(name, 0) + time.perf_counter() - started

    def _add(self, proof: str, errors: Iterable[HermeticError]) -> None:
        root = self._world.sandbox.config.root
        for error in errors:
            self._record.add(Finding.of(self._record.name, proof, error, root))


def survey(record: Record, function: str, *args: object) -> None:
    """What goes wrong in it is for those who read the facts, and no finding of the pass."""
    started = time.perf_counter()
    try:
        record.facts = getattr(import_module(str(record.surveyor)), function)(*args)
    except Exception as error:
        failure = coded(error, "the survey")
        record.facts = {"failed": f"{failure.cause} ({failure.fix})"}
    ledger.take()
    record.phases["survey"] = time.perf_counter() - started


def coded(error: Exception, doing: str) -> HermeticError:
    if isinstance(error, HermeticError):
        return error
    last = traceback.extract_tb(error.__traceback__)[-1]
    return HermeticError(
        "X_EXERCISE_INCOMPLETE",
        f"{doing} stopped on {type(error).__name__}: {errors.message(error)[:500]}",
        "mend that line if it is the project's; if it is hermetic's, please report it",
        at=callsite.raising_line(error) or f"{last.filename}:{last.lineno}",
        meta={"key": f"{type(error).__name__} in {last.name}"},
    )
