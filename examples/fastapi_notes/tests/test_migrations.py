from pathlib import Path

from alembic import command
from alembic.config import Config


def test_the_models_match_the_migrations():
    command.check(Config(Path(__file__).parents[1] / "alembic.ini"))
