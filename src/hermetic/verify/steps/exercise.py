"""Every operation and job through the proofs, judged against the baseline."""

from hermetic.config import Config
from hermetic.errors import HermeticError
from hermetic.exercise import dealer, passing
from hermetic.parallel import machine
from hermetic.parallel.shards import Shard
from hermetic.verify import pages
from hermetic.verify.step import Context, Outcome


def wants(name: str, config: Config, shard: Shard | None) -> int:
    """How many operations there are is known only once the app is loaded."""
    return machine.budget().cores if passing.applies(config) else 1


def run(context: Context) -> Outcome:
    if not passing.applies(context.config):
        return Outcome(skipped=passing.NOTHING)
    said: list[str] = []

    def watch(ended: int, total: int, doing: list[str]) -> None:
        if doing != said:
            said[:] = doing
            context.at(", ".join(doing))

    surveyor = pages.SURVEYOR if context.config.app else None
    try:
        wish = dealer.Wish(most=context.workers, surveyor=surveyor)
        report = passing.run(context.config, wish, watch)
    except HermeticError as error:
        if error.code != "X_EXERCISE_NOTHING":
            raise
        return Outcome(skipped=error.cause)
    records = report.result.records
    facts = {
        "counts": report.counts,
        "anonymous": [record.name for record in records if record.anonymous],
        "_asked": [record.name for record in records if record.anonymous is not None],
        "_subjects": report.result.names,
        pages.FACT: pages.gathered(report.result),
    }
    all_off = all(record.outcome == "off" for record in records)
    skipped = "every operation and job is off" if all_off else None
    return Outcome(report.errors(), skipped, report.summary(), facts)
