"""The tenant proof."""

from hermetic.exercise.tenancy.proof import prove
from hermetic.exercise.tenancy.schema import of_schema

__all__ = ["of_schema", "prove"]
