"""Shuffle the tests, note the order that each worker ran them in, and run that order again."""

import os
import shlex
from collections import defaultdict
from collections.abc import Generator

import pytest

from hermetic import instants
from hermetic.config import Config, trial
from hermetic.determinism import randomness, replays
from hermetic.errors import HermeticError

REPLAY = pytest.StashKey[str]()
_OWN_HASH_SEED = os.environ.get("PYTHONHASHSEED")  # Read before the sandbox sets one.


def steady_id(node: "pytest.Item | pytest.Collector") -> str:
    """Its node id, without the group that xdist appends under --dist loadgroup."""
    return _ungrouped(node.nodeid)


def _ungrouped(nodeid: str) -> str:
    at = nodeid.rfind("@")
    return nodeid[:at] if at > nodeid.rfind("]") and "::" in nodeid[:at] else nodeid


class Order:
    def __init__(self, project: Config) -> None:
        self._project = project
        self._ran: defaultdict[object, list[str]] = defaultdict(list)
        self._until_failure: list[str] = []
        self._in_a_worker = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        yield
        if only := trial().get("only"):
            items[:] = [item for item in items if item.nodeid.partition("::")[0] in only]
        if (number := config.option.hermetic_shuffle) is not None:
            # A file's tests stay together, and so do a class's, since they share fixtures.
            items.sort(
                key=lambda item: [randomness.derive(number, steady_id(n)) for n in item.listchain()]  # type: ignore[arg-type]
            )
        if path := config.option.hermetic_replay:
            wanted = replays.load(config.invocation_params.dir / path).tests
            by_id = {steady_id(item): item for item in items}
            if missing := [name for name in wanted if name not in by_id]:
                cause = f"the replay names a test that was not collected: {missing[0]}"
                fix = "give the paths and options of the run that failed, after --"
                raise pytest.UsageError(str(HermeticError("X_CONFIG_INVALID", cause, fix)))
            items[:] = [by_id[name] for name in wanted]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._until_failure:
            return
        worker = getattr(report, "node", None)
        ran, name = self._ran[worker], _ungrouped(report.nodeid)
        if not ran or ran[-1] != name:
            ran.append(name)
        if report.failed:
            self._until_failure, self._in_a_worker = ran, worker is not None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config, project = session.config, self._project
        unrepeatable = self._in_a_worker or config.option.hermetic_shuffle is not None
        if not (self._until_failure and unrepeatable) or hasattr(config, "workerinput"):
            return
        hash_seed = os.environ.get("PYTHONHASHSEED") if self._in_a_worker else _OWN_HASH_SEED
        now = instants.as_datetime(project.now).isoformat()
        try:
            path = replays.Replay(project.seed, now, hash_seed, self._until_failure).save(
                project.root
            )
        except HermeticError:
            return  # The test's own failure leads.
        given = config.args if config.args_source is config.ArgsSource.ARGS else []
        words = ["hermetic", "test", "--replay", str(path), *(["--", *given] if given else [])]
        config.stash[REPLAY] = shlex.join(words)

    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter", config: pytest.Config
    ) -> None:
        if REPLAY in config.stash:
            terminalreporter.section("replay the order that led to the first failure", sep="-")
            terminalreporter.line(config.stash[REPLAY])
