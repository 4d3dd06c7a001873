"""The tests of a job: its run, its retry and its crash proof."""

from hermetic.exercise import world
from hermetic.scaffolds import bench as benches
from hermetic.scaffolds import drafts, expecting, scenes, source
from hermetic.scaffolds.bench import Bench
from hermetic.scaffolds.drafts import Draft
from hermetic.scaffolds.expecting import Expecting
from hermetic.scaffolds.scenes import Scene, Take
from hermetic.scaffolds.source import Code, Module

_FAULTS = {
    "request": ("network.drop()", ["network.online()"]),
    "mail": ("mail.fail_once()", []),
}
_WAIT = 'jobs.tick("1d", schedules=False)'


def scaffold(bench: Bench, name: str) -> list[Draft]:
    known = {s.name.removeprefix("job:"): s for s in world.subjects(bench.sandbox) if s.task}
    chosen = drafts.choose("job", name.removeprefix("job:"), known)
    found = scenes.each(bench, [known[each] for each in chosen], _write)
    lasts = [each.rpartition(".")[2] for each in known]
    for draft, each in zip(found, chosen, strict=True):
        last = each.rpartition(".")[2]
        draft.stem = f"job_{source.slug(last if lasts.count(last) == 1 else each)}"
    return found


def _call(scene: Scene, method: str, **terms: object) -> Code:
    who = {"actor": scene.actor, "tenant": scene.tenant} if scene.has_identity else {}
    given = {**{role: Code(row) for role, row in who.items() if row}, **terms}
    given = {name: content for name, content in given.items() if content}
    jobs = source.call("jobs.using", **given) if given else "jobs"
    return source.call(f"{jobs}.{method}", Code("JOB"), **(scene.call.body or {}))


def _write(bench: Bench, scene: Scene, draft: Draft) -> None:
    naming = f"JOB = {source.text(draft.name.removeprefix('job:'))}"
    scene.helpers.append(naming)
    run = _call(scene, "run")
    named = {scene.actor, scene.tenant} if scene.has_identity else set()
    scene.settle(bench, lambda specs: scene.play(bench, run, (), specs), named)
    first, second = scene.twice(bench, run)
    scene.helpers.clear()
    module = scene.module(bench, named, first, naming)
    scene.helpers.append(naming)
    if scene.has_identity:
        module.fixture(
            "job_context", ["return exercise  # It declares the job's context."], autouse=True
        )
    done = expecting.effects(bench, first, second)
    lines = [
        f"trace = {run}",
        "",
        f"assert trace.outcomes == {source.literal(first.result.outcomes)}",
    ]
    if first.result.result is not None:
        results = first.result.result, second.result.result
        lines += Expecting(first.rows, second.rows).equal("trace.result", *results)
    if set(first.result.outcomes) - {"completed"}:
        lines[2] = 'assert set(trace.outcomes) == {"completed"}'
    module.test("it_runs", lines + done)
    if not first.seen.effects:
        draft.notes.append(
            "it changed nothing on these rows: add the ones that it is meant to act on"
        )
    _retry(bench, scene, draft, module, first, [line for line in done if "network" not in line])
    _crash(bench, scene, draft, module)
    draft.text, draft.tests = str(module), module.tests


def _retry(
    bench: Bench, scene: Scene, draft: Draft, module: Module, clean: Take, done: list[str]
) -> None:
    kind = next((each.kind for each in clean.seen.effects if each.kind in _FAULTS), None)
    if kind is None:
        draft.notes.append("no test of a retry: it sends no request or mail that could fail")
        return
    fault, mending = _FAULTS[kind]
    lines = [fault, f'assert {_call(scene, "run")}.outcomes == ["retried"]', "", *mending]
    lines.append(f'assert {_WAIT}.outcomes[0] == "completed"')
    if _passes(bench, scene, lines):
        lines += [line for line in done if _passes(bench, scene, [*lines, line])]
        module.test(f"it_is_tried_again_after_a_failed_{kind}", lines)
    else:
        draft.notes.append(
            f"no test of a retry: it does not recover from a failed {kind}. Is that meant?"
        )


def _passes(bench: Bench, scene: Scene, lines: list[str]) -> bool:
    with bench.trial() as names:
        try:
            benches.run([*scene.helpers, *(spec.line for spec in scene.specs), *lines], names)
        except AssertionError:
            return False
    return True


def _crash(bench: Bench, scene: Scene, draft: Draft, module: Module) -> None:
    excuses = {name: getattr(scene.override, name) for name in ("may_repeat", "may_lose")}
    line = f"proof = {_call(scene, 'crash_proof', **excuses)}"
    with bench.trial() as names:
        benches.run([*scene.helpers, *(spec.line for spec in scene.specs), line], names)
        proof = names["proof"]
    if proof.verdict == "unproven":
        draft.notes.append(f"no crash proof: {proof.findings[0].cause.partition(chr(10))[0]}")
        return
    draft.findings += proof.findings
    module.test("its_worker_may_die", [line, "", 'assert proof.verdict == "held", proof.findings'])
