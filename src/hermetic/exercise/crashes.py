"""The crash proof of each job that the pass has reached."""

import re
from typing import TYPE_CHECKING

from hermetic.api.declaration import Override
from hermetic.errors import HermeticError
from hermetic.exercise.records import A, Reach, Subject, Verdict

if TYPE_CHECKING:
    from hermetic.exercise.world import World

_EXCUSE = re.compile(r"jobs\.using\((may_\w+=.*)\)$")
_NOT_PROVED = ("X_JOB_CRASH_UNPROVEN", "X_JOB_CRASH_UNBOUNDED")


def prove(world: "World", subject: Subject, reach: Reach) -> Verdict:
    """ "held", "diverged", "lost" or "stuck". One that is "unproven" has a note and no finding."""
    if subject.task is None or reach.outcome != "reached":
        return Verdict("unproven", note="only a job that runs to its end can be killed on the way")
    override = world.exercise.override(subject.name)
    terms = override if isinstance(override, Override) else Override()
    actor, tenant = world.job_identity(A)
    jobs = world.jobs.using(
        actor=actor, tenant=tenant, may_repeat=terms.may_repeat, may_lose=terms.may_lose
    )
    with world.trial(subject, reach.recipe):
        call = world.call(subject, reach.recipe, A)
        proof = jobs.crash_proof(subject.task, **(call.body or {}))
    return Verdict(
        proof.verdict,
        [_for_pass(subject, error) for error in proof.findings if error.code not in _NOT_PROVED],
        note="\n".join(error.cause for error in proof.findings if error.code in _NOT_PROVED),
        details={"boundaries": len(proof.points), "runs": [repr(run) for run in proof.runs]},
    )


def _for_pass(subject: Subject, error: HermeticError) -> HermeticError:
    """A lost job is a matter of the queue's settings, so all that have the same fix are one cause."""
    fix = _EXCUSE.sub(
        lambda found: f'overrides={{"{subject.name}": hermetic.Override({found[1]})}}', error.fix
    )
    effect = error.meta.get("effect")
    key = f"{subject.name}: {effect}" if effect else error.fix.partition("\n")[0]
    return HermeticError(error.code, error.cause, fix, at=error.at, meta=error.meta | {"key": key})
