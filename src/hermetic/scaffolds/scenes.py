"""Reach an operation or a job as the exercise pass does, and then again with a test's own rows."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hermetic import errors
from hermetic.api.declaration import Override
from hermetic.api.operations import Answer, Call
from hermetic.database.rows import Row
from hermetic.errors import HermeticError
from hermetic.exercise import filling, performing, recipes, tenancy, unreached
from hermetic.exercise import world as worlds
from hermetic.exercise.recipes import Bound
from hermetic.exercise.records import A, Reach, Seen, Subject
from hermetic.loops import shapes
from hermetic.scaffolds import bench as benches
from hermetic.scaffolds import calls, rows, source
from hermetic.scaffolds.bench import Bench, Names, noting
from hermetic.scaffolds.drafts import Draft, hides_db
from hermetic.scaffolds.rows import Copier, Spec
from hermetic.scaffolds.source import Module

_ENTRY = re.compile(r"in exercise\.py, add (setup=.*|overrides=.*Override\(input=.*)")
_SHORTEST_MARK = 4


@dataclass
class Take:
    """One run of a test's lines."""

    names: Names
    seen: Seen
    result: Any
    """The response, or the job's trace."""
    rows: dict[str, Row] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return self.seen.answer.body.decode(errors="replace")

    @cached_property
    def json(self) -> Any:
        """GONE where the answer is no JSON."""
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            return recipes.GONE

    def shown(self) -> list[tuple[str, str]]:
        """Each row and column whose text is in the answer."""
        return [
            (name, column)
            for name, row in self.rows.items()
            for column in Row.keys(row)
            if isinstance(row[column], str)
            and len(row[column]) >= _SHORTEST_MARK
            and row[column] in self.text
        ]

    def gist(self) -> object:
        """What fewer rows must not change."""
        if self.json is recipes.GONE:
            form: set[Any] = set(re.findall(r"<([a-z][\w-]*)", self.text))
        else:
            places = (place for place, _ in recipes.leaves(self.json))
            form = {tuple(step for step in place if isinstance(step, str)) for place in places}
        done = {effect.label for effect in self.seen.effects}
        return self.seen.answer.status, self.seen.answer.invalid, form, done


class Scene:
    """The rows, the actor and the input with which a subject does its work."""

    def __init__(self, world: worlds.World, subject: Subject, reach: Reach) -> None:
        assert reach.seen
        self.subject, self.cast, recipe = subject, world.cast, reach.recipe
        self.tenancy = tenancy.prove(world, subject, reach)
        found = world.exercise.override(subject.name)
        self.override = found if isinstance(found, Override) else Override()
        self.has_identity = world.job_identity(A).actor is not None or bool(
            world.job_identity(A).tenant
        )
        self._status = reach.seen.answer.status
        known, graph = world.binder.tables, world.graph
        read = {name for sent in reach.seen.statements for name in shapes.tables(sent.shape)}
        self.tables = [known[name] for name in known if {name, name.rpartition(".")[2]} & read]
        self.grants = {link: held for link, held, _ in world.seating.seats[0].grants}
        now = world.sandbox.controls.clock.now()
        copier = Copier(now, world.catalog.tables, with_keys=bool(self.override.input))
        self._copier = copier

        def name(bound: Bound) -> tuple[str, Row]:
            other = bound.row and recipe.platform_wide and known[bound.table] is self.cast.tenants
            found = filling.Rows(graph, 1 - A if other else A)[bound.table]
            return copier.copy(known[bound.table], found[bound.row]), found[bound.row]

        with world.trial(subject, recipe):
            own = {t: copier.copy(t, graph.rows(t.name, A)[0]) for t in self.cast.tables}
            plain = filling.filled(
                graph, recipe.input, A, A, self.cast.tenants, wide=recipe.platform_wide
            )
            call = world.call(subject, recipe, A)
            self.call = calls.symbolic(call, plain, recipe, name, is_job=not subject.operation)
            for link, held in self.grants.items():
                copier.copy_children(link, held, copier.rows[own[held.target]])
            for table in (table for table in self.tables if table not in self.grants):
                for row in filling.Rows(graph, A)[table.name][:2]:
                    copier.copy(table, row)
        self.actor = own[self.cast.actors] if self.cast.actors else ""
        self.tenant = own[self.cast.tenants] if self.cast.tenants else ""
        self.specs: list[Spec] = []
        self.whole: list[Spec] = []
        self.helpers: list[str] = []

    @property
    def bound(self) -> set[str]:
        """The rows that the input names."""
        named = source.names(source.literal(recipes.parts(self.call)))
        return named & self._copier.rows.keys()

    def settle(
        self, bench: Bench, play: Callable[[list[Spec]], "Take | None"], needed: set[str]
    ) -> None:
        """Find the fewest rows and values on which `play` goes as it does on all of them."""
        self.whole = self.whole or self._copier.finished(bench)
        first = play(self.whole)
        if not first or first.seen.answer.status != self._status:
            met = first and (errors.message(first.seen.answer.error) or first.seen.answer.status)
            cause = f"{self.subject.name} got through on seeded rows, and not on a factory's: "
            fix = "write this test by hand, with the rows that it needs"
            raise HermeticError(
                "X_SCAFFOLD_UNREPEATABLE", f"{cause}{met or 'they were refused'}", fix
            )

        def holds(specs: list[Spec]) -> bool:
            return (take := play(specs)) is not None and take.gist() == first.gist()

        self.specs = rows.shrunk(self.whole, (needed | self.bound) - {""}, {self.tenant}, holds)

    def play(
        self,
        bench: Bench,
        act: str,
        before: Sequence[str] = (),
        specs: Sequence[Spec] | None = None,
        **how: Any,
    ) -> Take | None:
        """None if the rows or the lines `before` cannot be made."""
        specs = self.specs if specs is None else specs
        result: list[Any] = [None]

        def perform() -> Answer:
            try:
                result[0] = eval(act, names)
                if self.subject.operation:
                    answer: Answer = result[0]._answer
                    return answer
                return Answer(200, {}, repr(result[0].result).encode())
            except Exception as error:
                return Answer(500, {}, b"", error)

        with bench.trial(**how) as names:
            try:
                benches.run([*self.helpers, *(spec.line for spec in specs), *before], names)
            except HermeticError:
                return None
            seen = performing.observe(bench.runner, Call(), perform)
        return Take(names, seen, result[0], {spec.name: names[spec.name] for spec in specs})

    def twice(self, bench: Bench, act: str, before: Sequence[str] = ()) -> tuple[Take, Take]:
        """The second has other ids, drawn values and random numbers, and if it can another time."""
        first, tables = self.play(bench, act, before), [s.table.name for s in self.specs]
        assert first
        for how in ({"later": True, "shifted": tables}, {"shifted": tables}, {"later": True}):
            second = self.play(bench, act, before, None, **how)
            if second and second.gist() == first.gist():
                return first, second
        return first, self.play(bench, act, before) or first

    def module(self, bench: Bench, named: Iterable[str], take: Take, top: str = "") -> Module:
        """With a fixture for each row. One that no test would name is made for all."""
        target, _, attribute = (bench.sandbox.config.exercise or "exercise:exercise").partition(":")
        renamed = "" if attribute == "exercise" else f"{attribute} as "
        module = Module(
            self.subject.name,
            {"exercise": f"from {target} import {renamed}exercise"},
            db_is_taken=hides_db(bench.sandbox.config),
        )
        if top:
            module.add(top)
        if any(effect.kind == "request" for effect in take.seen.effects):
            hooks = ["for hook in exercise.setup:", "    hook(network)"]
            lines = ["exercise.setup(network)"] if callable(bench.exercise.setup) else hooks
            module.fixture("mocks", lines, autouse=True)
        parents = {name for spec in self.specs for name in spec.links.values()}
        implied = parents | self.bound | set(named)
        for spec in self.specs:
            module.fixture(spec.name, [f"return {spec.made}"], autouse=spec.name not in implied)
        for helper in self.helpers:
            module.add(helper)
        return module


def each(
    bench: Bench, subjects: list[Subject], write: Callable[[Bench, Scene, Draft], None]
) -> list[Draft]:
    drafts = [Draft(subject.name, source.slug(subject.name)) for subject in subjects]
    scenes = []
    with worlds.open(bench.sandbox, 2) as world:
        for subject, draft in zip(subjects, drafts, strict=True):
            with noting(draft):
                if _reached(world, subject, reach := world.reach(subject), draft):
                    scenes.append((Scene(world, subject, reach), draft))
    with bench.open():
        for scene, draft in scenes:
            draft.findings += scene.tenancy.findings
            with noting(draft):
                write(bench, scene, draft)
    return drafts


def _reached(world: worlds.World, subject: Subject, reach: Reach, draft: Draft) -> bool:
    """A crash is reported, and no test is written around it."""
    draft.findings += reach.findings
    if reach.outcome == "off":
        draft.notes.append("exercise.py turns it off")
    elif reach.outcome == "reached" and reach.seen and reach.seen.refusals:
        tried = [reach.recipe]
        draft.findings.append(
            unreached.explain(world, subject, reach.recipe, reach.seen, tried, denied=False)
        )
    elif reach.outcome == "reached":
        return True
    entries = (_ENTRY.match(finding.fix) for finding in draft.findings)
    draft.entry = next((found[1] for found in entries if found), "")
    return False
