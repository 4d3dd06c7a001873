"""What it takes to run one worker's tests again exactly as they ran."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from hermetic import cache, instants
from hermetic.config import Config
from hermetic.errors import HermeticError

FORMAT = 1
_KEPT = 20


@dataclass(frozen=True)
class Replay:
    seed: int
    now: str
    hash_seed: str | None
    """None where the process was started without one."""
    tests: list[str]

    def applied_to(self, config: Config) -> Config:
        return replace(config, seed=self.seed, now=instants.instant(self.now))

    def save(self, root: Path) -> Path:
        content = json.dumps({"format": FORMAT, **asdict(self)}, indent=1)
        folder = cache.claim_project_folder(root) / "replays"
        path = folder / f"{cache.digest(content)[:8]}.json"
        with cache.exclusively(folder), cache.coded_errors(folder):
            path.write_text(content)
            for old in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-_KEPT]:
                old.unlink()
        return path


def load(path: Path) -> Replay:
    try:
        fields = json.loads(path.read_bytes())
        version = fields.pop("format")
        replay = Replay(**fields)
        texts = [replay.now, replay.hash_seed or "", *replay.tests]
        if version == FORMAT and type(replay.seed) is int and {*map(type, texts)} == {str}:
            return replay
        problem = "it is damaged" if version == FORMAT else "a newer hermetic wrote it"
    except OSError as error:
        problem = str(error.strerror)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        problem = "it is not a replay file, or is damaged"
    fix = "hermetic test --repeat 10 --shuffle  # prints a new one when it fails"
    raise HermeticError("X_CONFIG_INVALID", f"{path} cannot be replayed: {problem}", fix)
