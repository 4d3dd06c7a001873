"""What xdist's controller hears from its workers, and what it says when one dies."""

import shlex
import sys
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from hermetic import redact
from hermetic.config import Config
from hermetic.errors import HermeticError, tail
from hermetic.parallel import timings
from hermetic.plugin import results
from hermetic.plugin.choosing import CHOICE, Choice, Test
from hermetic.plugin.measuring import SIZE, STARTUP
from hermetic.plugin.scheduler import Node, Scheduler

_SAYS_NOTHING = "Not properly terminated"


class Controller:
    def __init__(self, config: pytest.Config, project: Config) -> None:
        self._config, self._project = config, project
        self._news: dict[Node, dict[str, Any]] = {}
        """The latest from each worker, written by execnet's threads."""
        self._deaths: dict[Node, str] = {}
        """Those that no test has been named for."""
        self._scheduler: Scheduler | None = None

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        if self._config.option.hermetic_isolate and any(spec.socket for spec in specs):
            cause = "a worker behind --tx socket= is one process, so it cannot isolate files"
            fix = "use --px id=far//socket=HOST:PORT --tx popen//via=far"
            raise pytest.UsageError(str(HermeticError("X_CONFIG_INVALID", cause, fix)))

    def pytest_configure_node(self, node: Node) -> None:
        news = self._news[node] = {}

        def hear(message: dict[str, Any]) -> None:
            news.update(message, peak=max(news.get("peak", 0), message.get("size", 0)))

        channel = node.workerinput["hermetic_channel"] = node.gateway.newchannel()
        channel.setcallback(hear)

    def pytest_xdist_make_scheduler(self, config: pytest.Config) -> Scheduler | None:
        """xdist has by now turned no --dist into "load", but not in the options as first read."""
        if config.known_args_namespace.dist != "no" and not config.option.hermetic_isolate:
            return None
        self._scheduler = Scheduler(config, timings.load(self._project.root), self._news)
        config.pluginmanager.register(self._scheduler, "hermetic-scheduler")
        if config.option.maxworkerrestart is None:  # Each death uses up a test, so they end.
            run: Any = config.pluginmanager.getplugin("dsession")
            run._max_worker_restart = sys.maxsize
        return self._scheduler

    def pytest_xdist_node_collection_finished(self, node: Node) -> None:
        news, stash = self._news[node], self._config.stash
        choice = news.pop("choice", None)
        if choice is None:
            cause = f"worker {node.gateway.id} runs without hermetic, or outside the project"
            fix = "install hermetic there, and add //chdir=THE_PROJECT to its --tx"
            raise pytest.UsageError(str(HermeticError("X_WORKERS_DISAGREE", cause, fix)))
        if CHOICE not in stash:
            tests, tally, sizes = choice
            stash[CHOICE] = Choice([Test(*test) for test in tests], tally, sizes)
            stash[STARTUP] = news["startup"]

    def pytest_testnodedown(self, node: Node, error: object) -> None:
        stash = self._config.stash
        stash[SIZE] = max(stash.get(SIZE, 0), self._news[node].get("peak", 0))
        if error and error != "keyboard-interrupt":
            said = redact.known(tail(str(error), 10))
            self._deaths[node] = "" if str(error) == _SAYS_NOTHING else f"\n{said}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        node = vars(report)["node"]
        if (said := self._deaths.pop(node, None)) is not None:
            cause = f"worker {node.gateway.id} died while running {crashitem}{said}"
            error = HermeticError("X_WORKER_DIED", cause, f"pytest -n0 -s {shlex.quote(crashitem)}")
            results.replace_failure(report, error)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        outcome = yield
        errors = [self._death(node, said) for node, said in self._deaths.items()]
        if self._scheduler:
            errors += self._scheduler.errors
            if left := self._scheduler.unfinished:
                cause = f"no worker was left for {left} of the tests"
                errors.append(HermeticError("X_TESTS_NOT_RUN", cause, "pytest -n0"))
        for error in {str(error): error for error in errors}.values():
            report = pytest.CollectReport(error.at or "workers", "failed", None, [])
            results.replace_failure(report, error)
            self._config.hook.pytest_collectreport(report=report)
        return outcome

    def _death(self, node: Node, said: str) -> HermeticError:
        file = self._news[node].get("collecting")
        when = f"while collecting {file}" if file else "outside any test"
        fix = f"pytest -n0 -s {shlex.quote(file)}" if file else "pytest -n0 -s"
        return HermeticError("X_WORKER_DIED", f"a worker died {when}{said}", fix, at=file or None)
