"""Start pytest the way `hermetic test` and the gate both do."""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import IO, Any

from hermetic.config import Config
from hermetic.determinism import surroundings
from hermetic.errors import HermeticError
from hermetic.parallel import foreground, machine, slots, width
from hermetic.parallel.shards import Shard


def arguments(
    config: Config,
    kind: str | None,
    workers: int | None,
    shard: Shard | None = None,
    isolate: bool = False,
) -> list[str]:
    """Given None, the width is left to pytest's own options."""
    budget = machine.budget()
    share = budget.memory // width.capacity(budget, width.worker_size(config))
    return [
        *([] if workers is None else width_option(config, workers, isolate)),
        f"--hermetic-memory={share}",
        *([f"--hermetic-type={kind}"] if kind else []),
        *([f"--hermetic-shard={shard[0]}/{shard[1]}"] if shard else []),
        *(["--hermetic-isolate"] if isolate else []),
    ]


def width_option(config: Config, workers: int, isolate: bool) -> list[str]:
    """One worker is pytest's own process, unless each file is to have one."""
    return [] if width.lacks_xdist(config) else [f"-n{workers if workers > 1 or isolate else 0}"]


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
        report, doing = Path(folder, "report.json"), Path(folder, "doing")
        doing.mkdir()
        variables = variables | {"HERMETIC_DOING": str(doing)}
        command = [sys.executable, "-m", "pytest", f"--hermetic-report={report}", *arguments]
        status = foreground.run(command, env=variables, stdout=output, stderr=output)
        try:
            results |= json.loads(report.read_bytes())
        except (FileNotFoundError, ValueError):
            results["died"] = _deaths(doing, status)
    return status, results


def _deaths(doing: Path, status: int) -> list[dict[str, str | None]]:
    """A test that ends the process may do so with 0, so the status cannot be trusted."""
    names = {path.read_text(errors="replace").partition("\n")[0] for path in doing.iterdir()}
    ended = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
    return [
        HermeticError(
            "X_WORKER_DIED",
            f"pytest {ended} in the middle of {name}",
            f"pytest -s {shlex.quote(name)}",
            at=name,
        ).finding()
        for name in sorted(names - {""})
    ]
