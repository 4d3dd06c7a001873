"""A server that holds one configured database: its template, and this process's clone."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermetic import cache, runfolder
from hermetic.config import Config, DatabaseConfig
from hermetic.determinism import randomness
from hermetic.determinism.shared import FROZEN, REAL, Shared, dial
from hermetic.errors import HermeticError, nearest
from hermetic.postgres import dials
from hermetic.postgres.address import Address
from hermetic.postgres.binaries import Binaries
from hermetic.postgres.recipe import Recipe

if TYPE_CHECKING:
    from hermetic.postgres.cluster import Cluster

# The modules that decide what a template holds.
_BUILDERS = ("cluster", "keywords", "migrate", "private", "template")


@dataclass(frozen=True)
class Finish:
    """What the layer above adds to a template after the migrations, and a digest of that."""

    apply: Callable[[Address], None]
    digest: str


class Host(ABC):
    app: Address
    """The clone, as the app connects to it."""
    admin: Address
    """The clone, as we connect to it."""
    template: str
    cluster: "Cluster"

    def __init__(self, config: Config, database: DatabaseConfig, finish: Finish) -> None:
        self.config, self.database, self._finish = config, database, finish
        self.template_status = "template reused"
        # Migrations run frozen also for a ticking suite, whose seeded rows would else lie ahead.
        self.dial = self._migration_dial = (
            REAL if config.clock == "real" else dial(FROZEN, config.now)
        )
        """What the clone's clock is set to."""

    @property
    @abstractmethod
    def binaries(self) -> Binaries: ...

    @property
    @abstractmethod
    def has_token(self) -> bool:
        """Whether its databases admit clients that carry the guard's PGOPTIONS."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def prepare(self) -> None:
        """Find the template, or build it."""

    def begin(self) -> None:  # noqa: B027 (some hosts have no server to start)
        """Do as much of `start` as can go on in the background."""

    @abstractmethod
    def start(self) -> None:
        """Have the clone ready."""

    @abstractmethod
    def standby(self) -> None:
        """Have an address, and put off the rest until something connects, where that can be."""

    def wake(self) -> None:  # noqa: B027 (some hosts put nothing off)
        """Do what `standby` put off."""

    def require_connections(self, workers: int) -> None:  # noqa: B027 (private servers have enough)
        """Refuse up front a number of workers that the server cannot serve."""

    @abstractmethod
    def failure(self, code: str, cause: str) -> HermeticError: ...

    @abstractmethod
    def close(self) -> None: ...

    def set_dial(self, dial: int) -> None:
        self.dial = dial

    def reclone(self, source: str) -> None:
        """Replace the clone, ending every connection to it."""
        self.cluster.drop(self.admin.name)
        self.cluster.clone(source, self.admin.name)

    @contextmanager
    def coded_errors(self, code: str, doing: str) -> Iterator[None]:
        from hermetic.postgres.connection import ConnectionLost, Rejected

        try:
            yield
        except (ConnectionLost, Rejected) as error:
            raise self.failure(code, f"{doing}: {error}") from None

    def _recipe(self, server: str) -> Recipe:
        builders = [Path(__file__).with_name(f"{name}.py").read_bytes() for name in _BUILDERS]
        tooling = {
            "the Postgres version": server,
            "hermetic": cache.digest(self._finish.digest, builders, dials.source()),
            "the clock": str(self._migration_dial),
            "the seed": str(self.config.seed),
        }
        return Recipe(self.config, self.database, tooling)

    @contextmanager
    def _building(self, why: str) -> Iterator[None]:
        print(f"hermetic: migrating {self.database.table}: {why}", file=sys.stderr, flush=True)
        started = time.monotonic()
        yield
        self.template_status = f"template built in {time.monotonic() - started:.1f} s ({why})"

    def _migrate(
        self, cluster: "Cluster", recipe: Recipe, owner: Address, folder: Path | None = None
    ) -> dict[str, Any]:
        """`folder` takes working files, and is removed even if this process is killed."""
        from hermetic.postgres import migrate, template

        seed = randomness.derive(self.config.seed, "migrations", self.database.name)

        def run() -> dict[str, Any]:
            with runfolder.create(folder) as shared:
                state = Shared.create(shared, self._migration_dial, seed)
                token, client = cluster.superuser, lambda: self.binaries
                return migrate.run(recipe, owner, client, state, token=token, folder=folder)

        settings = self._migration_dial, seed
        return template.build(cluster, self.database, owner, settings, run, self._finish.apply)

    def _require_role(self, cluster: "Cluster") -> None:
        role, choices = self.database.role, ["owner", "superuser", *cluster.roles()]
        if role not in choices:
            raise HermeticError(
                "X_CONFIG_INVALID",
                f'{self.database.table} role is "{role}", and the migrations create no such role',
                f'did you mean "{nearest(role, choices)}"? Or add CREATE ROLE to a migration',
                at=str(self.config.root / "pyproject.toml"),
            )
