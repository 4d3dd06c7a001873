"""A route of the real app in the browser, on seeded rows and as an actor if that is wanted."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from hermetic.api import app, wire
from hermetic.api.frameworks import PLACEHOLDER
from hermetic.browser import chromium, served
from hermetic.components.pictures import Wish
from hermetic.components.watch import Watch
from hermetic.config import PRIMARY
from hermetic.errors import HermeticError, blaming, nearest
from hermetic.exercise import preparing, world
from hermetic.exercise.records import A, Subject
from hermetic.factories import seeds
from hermetic.sandbox import Sandbox

_ROWS, _TIMERS = 3, 500
_FAILED = "X_SHOT_ROUTE_FAILED"


@contextmanager
def open(sandbox: Sandbox, wish: Wish, routes: Collection[str]) -> Iterator["Visitor"]:
    """exercise.py's `setup` has made its mocks. A placeholder in any route asks for rows."""
    served.of(sandbox).start()
    exercise = app.of(sandbox).exercise
    with ExitStack() as stack:
        seeded, actor = None, None
        generated = wish.seeded or wish.actor or any(map(PLACEHOLDER.search, routes))
        if generated and wish.rows:
            cause = "only generated rows can fill a placeholder"
            raise HermeticError(_FAILED, cause, "give the route's own path, or leave --rows out")
        if (generated or wish.rows) and PRIMARY not in sandbox.databases:
            fix = "add [tool.hermetic.database], or give the route's own path and no flags"
            raise HermeticError(_FAILED, "there is no database to seed", fix)
        if generated:
            seeded = stack.enter_context(world.open(sandbox, _ROWS))
            if wish.actor and not seeded.cast.actors:
                fix = 'in exercise.py, write hermetic.Exercise(actors="users", sign_in=...)'
                raise HermeticError("X_SIGN_IN_FAILED", "no table of actors is known", fix)
        else:
            preparing.set_up(sandbox, exercise, stack)
        if wish.rows:
            stack.enter_context(sandbox.scope("the seed", key="the seed"))
            with blaming(_FAILED, f"the seed {wish.rows!r} raised", "mend it there"):
                made = seeds.run(wish.rows)
            actor = app.of(sandbox).credentials(made.pick(wish.label)) if wish.label else None
        yield Visitor(sandbox, seeded, wish.actor, actor)


class Visitor:
    def __init__(
        self,
        sandbox: Sandbox,
        seeded: world.World | None,
        actor: bool,
        headers: Mapping[str, str] | None,
    ) -> None:
        """It signs in as the world's `actor`, or else with `headers`."""
        self._sandbox, self._world, self._actor = sandbox, seeded, actor
        self._served, self._headers = served.of(sandbox), headers

    @contextmanager
    def visiting(self, route: str) -> Iterator[tuple[Watch, Callable[[], list[str]]]]:
        """A blank page, and the function that takes it to the route and returns its notes."""
        with ExitStack() as stack:
            path = self._filled(route, stack)
            context = chromium.of(self._sandbox).context(service_workers="block", posed=True)
            try:
                given = self._world.sign_in(A)[1] if self._world and self._actor else self._headers
                if given:
                    chromium.of(self._sandbox).ties[context].sign_in(self._served.url, given)
                watch = Watch(context.new_page())
                watch.begin(route)
                yield watch, lambda: self._go(watch, path)
            finally:
                chromium.of(self._sandbox).dismiss(context)
                self._served.report()

    def _filled(self, route: str, stack: ExitStack) -> str:
        """With the ids and the actor's seat that `hermetic exercise` would reach it by."""
        if not self._world:
            return route
        path, mark, query = route.partition("?")
        operations = app.of(self._sandbox)
        if not (operation := operations.find(f"GET {path}")):
            if not PLACEHOLDER.search(path):
                return route
            known = [o.name[4:] for o in operations.operations if o.name.startswith("GET ")]
            fix = f"did you mean '{nearest(path, known or ['/'])}'?"
            raise HermeticError(_FAILED, f"the app has no route {path}", fix)
        subject = Subject(operation.name, operation)
        reach = self._world.reach(subject)
        if not reach.recipe:
            fix = f"give its own path, or see: hermetic exercise '{operation.name}'"
            raise HermeticError(_FAILED, f"{route} is {reach.outcome} in exercise.py", fix)
        stack.enter_context(self._world.trial(subject, reach.recipe))
        message = wire.message(operation, self._world.call(subject, reach.recipe, A))
        return message.path + (mark + query or f"?{message.query}".rstrip("?"))

    def _go(self, watch: Watch, path: str) -> list[str]:
        url = self._served.url
        answer = watch.page.goto(url + path)
        assert answer
        if not answer.ok:
            watch.faults.clear()
            fix = "correct the route; add --seeded if it needs rows, or --actor to sign in"
            watch.fault(_FAILED, f"answered {answer.status}", fix)
        watch.settle(_TIMERS)
        landed = watch.page.url.removeprefix(url)
        return [f"led to {landed}"] if answer.request.redirected_from else []
