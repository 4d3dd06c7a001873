"""What xdist's controller hears from its workers, and what it does when one dies."""

import shlex
from collections.abc import Generator
from typing import Any

import pytest

from hermetic import redact
from hermetic.config import Config
from hermetic.errors import HermeticError, tail
from hermetic.plugin import results
from hermetic.plugin.choosing import CHOICE, Choice, Test
from hermetic.plugin.measuring import SIZE, STARTUP

Node = Any
"""xdist's WorkerController."""


class Controller:
    def __init__(self, config: pytest.Config, project: Config) -> None:
        self._config, self._project = config, project
        self.news: dict[Node, dict[str, Any]] = {}
        """The latest from each living worker, written by execnet's threads."""

    def pytest_configure_node(self, node: Node) -> None:
        news = self.news[node] = {}

        def hear(message: dict[str, Any]) -> None:
            news.update(message, peak=max(news.get("peak", 0), message.get("size", 0)))

        channel = node.workerinput["hermetic_channel"] = node.gateway.newchannel()
        channel.setcallback(hear)

    def pytest_xdist_node_collection_finished(self, node: Node) -> None:
        news, stash = self.news[node], self._config.stash
        choice = news.pop("choice", None)
        if choice and CHOICE not in stash:
            tests, tally, sizes = choice
            stash[CHOICE] = Choice([Test(*test) for test in tests], tally, sizes)
            stash[STARTUP] = news["startup"]

    def pytest_testnodedown(self, node: Node) -> None:
        stash = self._config.stash
        stash[SIZE] = max(stash.get(SIZE, 0), self.news.get(node, {}).get("peak", 0))
