"""A script: load the app in a sandbox, and draft its tests. Its argument is a file for both ways."""

import pickle
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from hermetic import ledger, redact, system
from hermetic.config import Config
from hermetic.errors import HermeticError
from hermetic.exercise import files, host
from hermetic.scaffolds.drafts import Draft


def _draft(config: Config, wishes: list[tuple[str, str]], folder: Path) -> list[Draft]:
    with host.open(config) as sandbox:
        from hermetic.api import app
        from hermetic.scaffolds.bench import Bench

        if config.app:
            app.of(sandbox)
        bench = Bench(sandbox)
        for secret in redact.in_environment().values():  # The app may have read a .env file.
            redact.remember(secret)
        ledger.take()
        ledger.enter("")
        files.guard(sandbox, folder)
        found: list[Draft] = []
        for kind, name in wishes:
            try:
                drafts = import_module(f"hermetic.scaffolds.{kind}s").scaffold(bench, name)
            except HermeticError as error:
                drafts = [Draft(name, findings=[error])]
            found += [replace(draft, kind=kind) for draft in drafts]
        for draft in found:
            draft.withhold_secrets()
        return found


def _work(folder: Path) -> None:
    config, wishes = pickle.loads((folder / "order").read_bytes())
    try:
        drafts = _draft(config, wishes, folder)
    except Exception as error:
        from hermetic.exercise.examining import coded

        drafts = [Draft("", findings=[coded(error, "the scaffold")])]
    plain = [vars(each) | {"findings": [e.finding() for e in each.findings]} for each in drafts]
    (folder / "drafts").write_bytes(pickle.dumps(plain))
    system.exit_at_once()


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
