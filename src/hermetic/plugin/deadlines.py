import pytest

from hermetic.config import Config


def register(config: pytest.Config, project: Config) -> None:
    pass
