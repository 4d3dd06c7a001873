"""The keys of [tool.hermetic.verify] that belong to the gate. Each step reads its own."""

from dataclasses import dataclass

from hermetic.config import Config
from hermetic.verify.order import NAMES

KEYS = (
    "steps",
    "deadlines",
    "coverage",
    "filesize",
    "errors",
    "roadmap",
    "guards",
    "drift",
    "i18n",
    "policy",
    "manifest",
    "budgets",
    "seo",
)


@dataclass(frozen=True)
class Settings:
    pinned: tuple[str, ...]
    deadlines: dict[str, float]


def read(config: Config) -> Settings:
    table = config.top.table("verify").only(*KEYS)
    deadlines = table.table("deadlines").only(*NAMES)
    return Settings(
        table.strings("steps"),
        {name: deadlines.number(name, 0.1, 86_400) or 0 for name in deadlines.content},
    )
