"""Call an operation with drawn input, and find what crashes it or takes it off its schema."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from hermetic import ledger
from hermetic.api.operations import Call, Operation
from hermetic.errors import HermeticError
from hermetic.exercise import files, performing
from hermetic.exercise.defects import defect
from hermetic.exercise.fuzzing import Known, Search, Send
from hermetic.exercise.records import A, Reach, Seen, Subject, Verdict
from hermetic.jobs import queues
from hermetic.jobs.runner import Runner
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from hermetic.exercise.world import World

__all__ = ["defect", "fuzz", "run"]

Input = Mapping[str, Any] | Callable[[dict[str, Any]], Mapping[str, Any]] | None
MOST_RUNS = 64


def fuzz(world: "World", subject: Subject, reach: Reach, runs: int) -> Verdict:
    """It skips each draw in which no field has a new value, so `runs` is only the most."""
    operation = subject.operation
    if operation is None:
        return Verdict("unproven", note="a job's arguments have no schema")
    if reach.outcome not in ("reached", "defect"):
        return Verdict("unproven", note="it was not reached")
    search = Search(subject, operation, _in_world(world, subject, operation, reach, None))
    try:
        search.run(runs, thrifty=True, plain=reach.seen)
    except HermeticError as error:
        if error.code not in ("X_CONTRACT_DRIFT", "X_CONTRACT_SCHEMA_INVALID"):
            raise
        return Verdict("unproven", [*search.findings.values()], note=error.cause)
    return _verdict(search)


def run(
    sandbox: Sandbox,
    operation: str,
    actor: Any = None,
    input: Input = None,
    runs: int = 16,
) -> Verdict:
    """Raises unless some run reached the handler and none found a defect. Nothing is left behind.

    With no `actor`, rows are seeded and ids bound as in the pass. `input` goes over each draw.
    """
    __tracebackhide__ = True
    # The world judges its own attempts with `defect`, so it imports this module.
    from hermetic.api import app, declaration
    from hermetic.exercise import world as worlds

    if type(runs) is not int or not 1 <= runs <= MOST_RUNS:
        cause = f"`runs` is {runs!r}, and must be a whole number from 1 to {MOST_RUNS}"
        raise HermeticError("X_INVARIANT", cause, f"api.contract({operation!r}, runs=16)")
    found = app.of(sandbox).operation(operation)
    subject = Subject(found.name, found)
    override = declaration.load(sandbox.config).override(found.name)
    if actor is None and isinstance(override, declaration.Off):
        cause = f"exercise.py leaves {found.name} out: {override.reason}"
        fix = "take that Off away, or pass `actor` and `input` to run it on the test's own rows"
        raise HermeticError("X_CONTRACT_EXERCISE_UNREACHED", cause, fix)
    earlier, reach = ledger.take(), None
    try:
        with app.of(sandbox).framework.scratch_files(sandbox), ExitStack() as stack:
            stack.enter_context(files.guarded(sandbox))
            if actor is not None:
                send = _as(sandbox, found, actor, input)
            else:
                world = stack.enter_context(worlds.open(sandbox, 2))
                reach = world.reach(subject)
                send = _in_world(world, subject, found, reach, input)
            search = Search(subject, found, send)
            search.run(runs, thrifty=False)
    finally:
        for error in earlier:
            ledger.record(error)
    if search.findings:
        first, *others = search.findings.values()
        for other in others:
            first.add_note(str(other))
        first.meta["others"] = others
        raise first
    if not search.reached:
        raise reach.findings[0] if reach and reach.findings else _unreached(search)
    return _verdict(search)


def _verdict(search: Search) -> Verdict:
    status = "defect" if search.findings else "held" if search.reached else "unproven"
    details = {"calls": len(search.sent), "accepted": search.reached}
    return Verdict(status, [*search.findings.values()], details=details)


def _over(call: Call, given: Input, operation: Operation) -> Call:
    if given is None:
        return call
    fields = given(call.flat()) if callable(given) else {**call.flat(), **given}
    if not isinstance(fields, Mapping):
        cause = f"`input` gave {type(fields).__name__}, and not the fields to send"
        raise HermeticError("X_INVARIANT", cause, 'input=lambda drawn: {**drawn, "name": ...}')
    return call.with_flat(fields, operation)


def _in_world(
    world: "World", subject: Subject, operation: Operation, reach: Reach, given: Input
) -> Send:
    def send(known: Known, drawn: Call) -> Seen:
        with world.trial(subject, reach.recipe):
            call = _over(world.call(subject, reach.recipe, A, drawn=drawn), given, operation)
            return known(call) or world.perform(subject, call, A, closely=False)

    return send


def _as(sandbox: Sandbox, operation: Operation, actor: Any, given: Input) -> Send:
    from hermetic.api import app

    served, runner = app.of(sandbox), Runner(queues.of(sandbox))

    def send(known: Known, drawn: Call) -> Seen:
        with sandbox.scope(f"a run of {operation.name}"):
            call = _over(drawn, given, operation)
            if seen := known(call):
                return seen
            headers = served.credentials(actor)
            return performing.observe(runner, call, lambda: served.send(operation, call, headers))

    return send


def _unreached(search: Search) -> HermeticError:
    name, sent = search.subject.name, search.sent.values()
    ends = Counter("sealed" if seen.refusals else seen.answer.status for seen in sent)
    cause = f"no run of {name} got through its handler: "
    cause += ", ".join(f"{end} on {count}" for end, count in ends.most_common())
    names = [each.name for each in search.operation.parameters if each.place == "path"]
    bound = ", ".join(f'"{each}": ...' for each in names or ["field"])
    fix = f'api.contract("{name}", actor=..., input={{{bound}}})'
    if refusal := next((seen.refusals[0] for seen in sent if seen.refusals), None):
        cause, fix = f"{cause}\n{refusal.cause}", refusal.fix
    elif ends.keys() <= {302, 303, 401, 403}:
        fix = f"pass an `actor` that may call it, and check `sign_in` in exercise.py: {fix}"
    return HermeticError("X_CONTRACT_EXERCISE_UNREACHED", cause, fix)
