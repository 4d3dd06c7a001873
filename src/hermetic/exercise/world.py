"""Two tenants' seeded rows, an actor in each, and calls on their behalf."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from hermetic.api import app, declaration
from hermetic.api.declaration import Override
from hermetic.api.operations import Call
from hermetic.config import PRIMARY
from hermetic.database import observer
from hermetic.database.rows import Row
from hermetic.errors import HermeticError
from hermetic.exercise import (
    caches,
    detaching,
    filling,
    loose_keys,
    performing,
    preparing,
    seeding,
    tasks,
    words,
)
from hermetic.exercise.binding import Binder
from hermetic.exercise.inputs import Inputs
from hermetic.exercise.reaching import Search
from hermetic.exercise.recipes import Recipe
from hermetic.exercise.records import Reach, Seen, Subject
from hermetic.exercise.refusals import is_denial
from hermetic.exercise.seating import Seat, Seating, identity
from hermetic.factories import source
from hermetic.jobs import queues, runner
from hermetic.jobs.handle import Jobs
from hermetic.jobs.runner import Identity, Runner
from hermetic.sandbox import Sandbox
from hermetic.scope import Scope


def subjects(sandbox: Sandbox) -> list[Subject]:
    """The app's operations, and then its jobs."""
    exercise, held = declaration.load(sandbox.config), queues.of(sandbox)
    operations = app.of(sandbox).operations if sandbox.config.app else []
    if not held.driven:
        held.begin(for_the_app=True)
        held.end()
    known = {name: task for adapter in held.adapters for name, task in adapter.tasks().items()}
    found = [Subject(operation.name, operation) for operation in operations]
    found += [Subject(f"job:{name}", task=known[name]) for name in sorted(known)]
    preparing.check_names(exercise, [subject.name for subject in found])
    return found


@contextmanager
def open(sandbox: Sandbox, per_table: int) -> Iterator["World"]:
    """All that happens within is undone."""
    held = queues.of(sandbox)
    declaration.load(sandbox.config)
    if sandbox.config.app:
        app.of(sandbox)  # What its lifespan does outlasts the world.
    with sandbox.scope("the exercise", key="the exercise"), ExitStack() as stack:
        if not held.driven:
            held.begin(for_the_app=True)
            stack.callback(held.end)
        stack.callback(setattr, held, "drain", held.drain)
        world = World(sandbox, per_table)
        sandbox.on_leave.append(world._forget)
        stack.callback(sandbox.on_leave.remove, world._forget)
        preparing.set_up(sandbox, world.exercise, stack)
        world._open_sessions()
        yield world


class World:
    def __init__(self, sandbox: Sandbox, per_table: int) -> None:
        self.sandbox, self.exercise = sandbox, declaration.load(sandbox.config)
        held, found = queues.of(sandbox), source.of(PRIMARY)
        self.jobs = Jobs(held, lambda seed: "hermetic exercise")
        self._runner, self._store = Runner(held), found.own
        found.reread()
        of_queues = [table for adapter in held.adapters for table in adapter.tables]
        self.catalog = loose_keys.followed(found.catalog, self.exercise, of_queues)
        found = found.seen_as(self.catalog)
        self.cast = who = seeding.cast(self.exercise, self.catalog)
        self.tenants = 2 if who.tenants else 1
        self.graph, hinting, self.findings = seeding.seed(
            found, self.exercise, who, per_table, held.clock.now(), of_queues
        )
        """The findings are of the tables that could not be seeded."""
        self.seating = Seating(found.own, self.catalog, self.graph, who, hinting)
        self.seating.seat(self.seating.seats[0], self.tenants)
        seeded = [self.catalog.tables[name] for name, count in self.graph.counts.items() if count]
        self.binder = Binder(seeded, who.actors)
        self._files = seeding.files(self.graph, seeded)
        self._caches = caches.find()
        self._seated: tuple[Subject, Recipe] | None = None
        self._sessions: dict[int, Mapping[str, str]] = {}
        self._signed_in: dict[int, tuple[Row, Mapping[str, str]]] = {}

    def _open_sessions(self) -> None:
        """A session says nothing of the seat, so one serves every trial. `sign_in`'s token may."""
        if self.sandbox.config.app and not self.exercise.sign_in:
            with suppress(HermeticError):  # It comes again for the first call that needs one.
                self._sessions = {at: self.sign_in(at)[1] for at in range(self.tenants)}

    def job_identity(self, tenant: int | None) -> Identity:
        """The rows for the app's `job_context`, if it has one."""
        if tenant is None or not runner._contexts:
            return Identity()
        tables = self.cast.actors, self.cast.tenants
        return Identity(*(table and self.graph.rows(table.name, tenant)[0] for table in tables))

    def _forget(self, _: Scope) -> None:
        """A session may be among the rows that are about to be undone."""
        self._signed_in.clear()

    def inputs(self, subject: Subject) -> Inputs:
        operation = subject.operation or tasks.operation(subject.name, subject.task)
        return Inputs(self.binder, operation)

    def _override(self, subject: Subject) -> Override:
        found = self.exercise.override(subject.name)
        return found if isinstance(found, Override) else Override()

    def seat_given(self, subject: Subject) -> Seat:
        return self.seating.given(self._override(subject).actor)

    def reach(self, subject: Subject) -> Reach:
        """Leaves nothing behind."""
        return Search(self, subject).run()

    @contextmanager
    def seated(self, subject: Subject, recipe: Recipe) -> Iterator[None]:
        """Within it, trials of this recipe find the seats taken, and have only their calls to undo."""
        with self.trial(subject, recipe):
            self._seated = subject, recipe
            try:
                yield
            finally:
                self._seated = None

    @contextmanager
    def trial(self, subject: Subject, recipe: Recipe) -> Iterator[None]:
        """A checkpoint in which each tenant's actor has the recipe's seat."""
        self._signed_in.clear()
        for path in (path for path in self._files if not path.exists()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(words.PNG)
        try:
            with self.sandbox.scope(subject.name, key=subject.name):
                if self._seated != (subject, recipe):
                    self._seat(subject, recipe)
                yield
        finally:
            for clear in self._caches:
                clear()

    def _seat(self, subject: Subject, recipe: Recipe) -> None:
        if recipe.seat:
            self.seating.seat(self.seating.seats[recipe.seat], self.tenants)
        if recipe.group:
            self.seating.seat(self.seating.founded(*recipe.group), self.tenants)
        self.seating.seat(self.seat_given(subject), self.tenants, strict=True)
        if recipe.detached:
            detaching.detach(self._store, self.graph, self.binder, self.cast, recipe)

    def call(
        self,
        subject: Subject,
        recipe: Recipe,
        tenant: int,
        body_tenant: int | None = None,
        drawn: Call | None = None,
    ) -> Call:
        """With `tenant`'s ids in the path, and `body_tenant`'s elsewhere."""
        parts = filling.over(drawn, recipe, self.inputs(subject)) if drawn else recipe.input
        elsewhere = tenant if body_tenant is None else body_tenant

        def build(in_path: int, other: int) -> Call:
            call = filling.filled(
                self.graph, parts, in_path, other, self.cast.tenants, wide=recipe.platform_wide
            )
            if not (given := self._override(subject).input):
                return call
            what, rows = f"the `input` of {subject.name}", filling.Rows(self.graph, other)
            flat = filling.declared(given, what, "X_EXERCISE_INPUT_THREW", call.flat(), rows)
            return call.with_flat({**call.path, **flat}, subject.operation)

        call = build(elsewhere, elsewhere)
        if elsewhere == tenant:
            return call
        return Call(build(tenant, tenant).path, call.query, call.header, call.cookie, call.body)

    def perform(
        self, subject: Subject, call: Call, tenant: int | None, *, closely: bool = True
    ) -> Seen:
        """As that tenant's actor, or with None as nobody. What it commits stays until the trial ends."""
        if (operation := subject.operation) is None:
            return performing.job(self._runner, subject.task, call, self.job_identity(tenant))
        served, override = app.of(self.sandbox), self._override(subject)
        actor, headers = (None, {}) if tenant is None else self.sign_in(tenant)

        def extra(field: str) -> dict[str, Any]:
            if not callable(given := getattr(override, field)):
                return dict(given)
            what = f"the `{field}` of {subject.name}"
            if tenant is None:
                return {}
            return filling.declared(given, what, "X_EXERCISE_REQUEST_INVALID", actor)

        sent, cookies = {**headers, **extra("headers")}, extra("cookies")
        return performing.observe(
            self._runner, call, lambda: served.send(operation, call, sent, cookies), closely
        )

    def sign_in(self, tenant: int) -> tuple[Row | None, Mapping[str, str]]:
        if not (table := self.cast.actors):
            return None, {}
        if tenant not in self._signed_in:
            actor = self.graph.rows(table.name, tenant)[0]
            with observer.own():
                names, rows = self._store.run(
                    f"select * from {table.sql} where {identity(table, actor)}"
                )
            if not rows:  # An earlier call of this trial has deleted it.
                return actor, {}
            actor = Row({name: at for at, name in enumerate(names)}, rows[0])
            headers = self._sessions.get(tenant) or app.of(self.sandbox).credentials(actor)
            self._signed_in[tenant] = actor, headers
        return self._signed_in[tenant]

    def signs_in_alike(self, subject: Subject) -> bool:
        """Within a trial: whether the app is sent the same credentials for both tenants' actors."""
        override = self._override(subject)
        if callable(override.headers) or callable(override.cookies):
            return False
        first, second = (self.sign_in(tenant)[1] for tenant in range(2))
        return bool(first) and first == second

    def owner(self, table: str, row: Any) -> int | None:
        """The tenant that a row was seeded for, or else the one of the first row that it points at."""
        if (found := self.catalog.by_any_name.get(table)) is None:
            return None
        pointers = [(found, tuple(zip(found.primary, found.primary, strict=True)))]
        pointers += sorted(
            ((key.target, key.pairs) for key in found.parents),
            key=lambda each: each[0] is not self.cast.tenants,
        )
        for target, pairs in pointers:
            if pairs and target.name in self.binder.tables:
                sought = [str(row[own]) for own, _ in pairs]
                for tenant in range(self.tenants):
                    rows = self.graph.rows(target.name, tenant)
                    if any(sought == [str(each[to]) for _, to in pairs] for each in rows):
                        return tenant
        return None

    def of_sign_in(
        self, subjects: list[Subject], outcomes: Mapping[str, str]
    ) -> HermeticError | None:
        """A finding if some operations refused the actor, and the rest answer anyone."""
        if not self.cast.actors or "refused" not in outcomes.values():
            return None
        for subject in subjects:
            if subject.operation and outcomes.get(subject.name) not in (None, "refused", "off"):
                recipe = self.reach(subject).recipe
                with suppress(HermeticError), self.trial(subject, recipe):
                    seen = self.perform(subject, self.call(subject, recipe, 0), None)
                    if is_denial(seen.answer):
                        return None
        return HermeticError(
            "X_EXERCISE_SIGN_IN_FAILED",
            "no signed-in request succeeded: whatever answered the actor answers anyone",
            "in exercise.py, have `sign_in` return the headers that the app's own client sends",
            meta={"key": "sign_in"},
        )
