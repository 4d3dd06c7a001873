"""Start pytest the way `hermetic test` and the gate both do."""

import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from hermetic.config import Config
from hermetic.determinism import surroundings
from hermetic.parallel import foreground, machine, slots, width
from hermetic.parallel.shards import Shard


def arguments(
    config: Config,
    kind: str | None,
    workers: int,
    shard: Shard | None = None,
    isolate: bool = False,
) -> list[str]:
    """The first is -n. One worker is pytest's own process, unless each file is to have one."""
    budget = machine.budget()
    share = budget.memory // width.capacity(budget, width.worker_size(config))
    return [
        f"-n{workers if workers > 1 or isolate else 0}",
        f"--hermetic-memory={share}",
        *([f"--hermetic-type={kind}"] if kind else []),
        *([f"--hermetic-shard={shard[0]}/{shard[1]}"] if shard else []),
        *(["--hermetic-isolate"] if isolate else []),
    ]


def variables(config: Config) -> dict[str, str]:
    """The whole environment. Python fixes its hash seed at start-up, too soon for the plugin."""
    return os.environ | {
        "HERMETIC_SEED": str(config.seed),
        "PYTHONHASHSEED": surroundings.hash_seed(config),
        slots.VARIABLE: "0",
    }


def run_pytest(
    arguments: list[str], variables: dict[str, str], output: IO[Any] | None
) -> tuple[int, dict[str, Any]]:
    """Its exit status, and its report."""
    results: dict[str, Any] = {"findings": [], "counts": {}, "failed": {}, "replay": None}
    with tempfile.TemporaryDirectory(prefix="hermetic-") as folder:
        report = Path(folder, "report.json")
        command = [sys.executable, "-m", "pytest", f"--hermetic-report={report}", *arguments]
        status = foreground.run(command, env=variables, stdout=output, stderr=output)
        with suppress(FileNotFoundError):
            results |= json.loads(report.read_bytes())
    return status, results
