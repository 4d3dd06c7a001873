"""What the app's routes answer, measured once for the steps `budgets` and `seo`."""

from collections.abc import Collection

from hermetic.api.declaration import fits
from hermetic.config import PRIMARY, Config
from hermetic.errors import HermeticError, nearest
from hermetic.exercise import dealer
from hermetic.exercise.results import Pass
from hermetic.tables import Table
from hermetic.verify.step import Context, Facts

FACT = "_pages"
SURVEYOR = f"{__name__}.survey"


def lack(config: Config) -> str | None:
    """Why no route can be measured."""
    if not config.app:
        return "[tool.hermetic] names no `app`"
    if PRIMARY not in config.databases:
        return "there is no [tool.hermetic.database] to seed for the routes"
    return None


def of(context: Context) -> Facts:
    """From the exercise pass, or where that has not run, from one that only reaches the routes."""
    for facts in context.earlier.values():
        if FACT in facts:
            return dict(facts[FACT])
    context.at("calling the app's routes")
    wish = dealer.Wish(most=context.workers, surveyor=SURVEYOR, proves=False)
    try:
        return gathered(dealer.run(context.config, wish, lambda *_: None))
    except HermeticError as error:
        if error.code != "X_EXERCISE_NOTHING":
            raise
        return {"routes": {}, "site": {"robots": "", "pages": {}}}


def gathered(result: Pass) -> Facts:
    """`routes` has each operation's facts by its name. One that has `failed` has no others."""
    routes = {
        record.name: record.facts
        or {"failed": "; ".join(each.cause.partition("\n")[0] for each in record.findings)}
        for record in result.records
        if not record.name.startswith("job:")
    }
    return {"routes": routes, "site": result.app.facts or {"failed": "its worker ended"}}


def unknown(table: Table, key: str, names: Collection[str]) -> list[HermeticError]:
    """Of the entries of a table that are meant to name routes."""
    return [
        HermeticError(
            "X_OPERATION_UNKNOWN",
            f'{table.name}{key} names "{pattern}", which is no route of the app',
            f'did you mean "{nearest(pattern, names)}"?' if names else "remove it",
            at=table.path.name,
        )
        for pattern in table.table(key).content
        if not any(is_named(name, [pattern]) for name in names)
    ]


def is_named(name: str, patterns: Collection[str]) -> bool:
    return name in patterns or any(fits(name, pattern) for pattern in patterns)


def some(names: Collection[str], what: str) -> list[str]:
    """A part of a step's note, if there are any."""
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return [f"{what}: {', '.join([*names][:3])}{more}"] if names else []
