"""The whole of `hermetic exercise`, for the command and for the gate's step."""

from hermetic import extras, outputs
from hermetic.config import Config
from hermetic.exercise import baseline, dealer, page
from hermetic.exercise.report import Report

PAGE = "exercise.html"
NOTHING = "[tool.hermetic] names no `app` and no `jobs`"


def applies(config: Config) -> bool:
    return bool(config.app or config.jobs)


def run(
    config: Config, wish: dealer.Wish, watcher: dealer.Watcher, accept: str | None = None
) -> Report:
    """With a reason to `accept` them, the findings go into the baseline."""
    extras.require("api", "the exercise", *extras.API)
    entries = baseline.read(config.root)
    result = dealer.run(config, wish, watcher)
    if accept:
        entries = baseline.accept(config.root, entries, result, accept)
    report = Report(result, baseline.judge(entries, result))
    outputs.write(config.root, PAGE, page.render(report, config.root.name).encode(errors="replace"))
    return report
