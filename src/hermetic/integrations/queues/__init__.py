"""An adapter for each queue library, made when the app imports that library."""

from importlib import import_module

from hermetic.patching import when_imported

TYPE_CHECKING = False  # Children import this at start-up.
if TYPE_CHECKING:
    from hermetic.sandbox import Sandbox

ADAPTERS = {
    "celery": ("celery", "celery"),
    "procrastinate": ("procrastinate", "procrastinate"),
    "dbos": ("dbos", "dbos"),
    "django.tasks": ("django_tasks", "django"),
    "django_tasks": ("django_tasks", "django-tasks"),
    "dramatiq": ("dramatiq", "dramatiq"),
    "rq": ("rq", "rq"),
}
"""By the module that the app imports: our module, and the library's name on PyPI."""


def install(sandbox: "Sandbox") -> None:
    from functools import partial

    made: set[str] = set()

    def adapt(home: str, library: str, _: object) -> None:
        from hermetic.jobs import queues

        if home not in made:
            made.add(home)
            queues.of(sandbox).add(
                lambda held: import_module(f"{__name__}.{home}").Adapter(held), library
            )

    for name, (home, library) in ADAPTERS.items():
        when_imported(name, partial(adapt, home, library))
