"""What the exercise pass needs of the frameworks that the app has loaded."""

from typing import Any

from hermetic.integrations import orms


def lend_to(frameworks: Any) -> None:
    """Takes the module hermetic.exercise.frameworks."""
    frameworks.loaded = lambda: orms.loaded("seeding")
