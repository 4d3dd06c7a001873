"""The gate's steps, cheapest first. This is the only list of them."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


@dataclass(frozen=True)
class Step:
    """Its module has `run(context) -> Outcome`.

    That of a sharded step also has `judge(name, config, facts) -> Outcome`, which is given the
    facts of every shard, or of the one whole run. That of a wide step has
    `wants(name, config, shard) -> int`, the number of slots that it could use.
    """

    name: str
    home: str
    after: tuple[str, ...] = ()
    sharded: bool = False
    wide: bool = False

    @property
    def module(self) -> ModuleType:
        return import_module(f"hermetic.verify.steps.{self.home}")

    @property
    def seconds(self) -> int:
        return 480 if self.wide else 300


def _suite(name: str) -> Step:
    """The run of `unit` sees which other types have tests, so an empty one costs nothing.

    The gate may start one sooner, so it must not depend on that run.
    """
    after = () if name == "unit" else ("unit",)
    return Step(name, "suites", after, sharded=True, wide=True)


STEPS = (
    Step("typecheck", "typecheck"),
    Step("lint", "lint"),
    Step("boundaries", "boundaries"),
    Step("filesize", "filesize"),
    Step("package-shape", "package_shape"),
    Step("errors", "errors"),
    *map(_suite, ("unit", "contract", "live", "job")),
    Step("exercise", "exercise", wide=True),
    *map(_suite, ("e2e", "eval")),
    Step("drift", "drift"),
    # Of this, policy and manifest, the first to load the app hands on what it found.
    Step("contract-diff", "contract_diff"),
    Step("budgets", "budgets", after=("exercise",)),
    Step("seo", "seo", after=("exercise", "budgets")),
    Step("i18n", "i18n"),
    Step("policy", "policy", after=("exercise", "contract-diff")),
    Step("manifest", "manifest", after=("contract-diff", "policy")),
    Step("roadmap", "roadmap"),
)
NAMES = tuple(step.name for step in STEPS)
