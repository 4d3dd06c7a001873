"""What each error code means and how it is fixed, for `hermetic explain`. One module per area."""

from importlib import import_module
from pkgutil import iter_modules

CODES: dict[str, tuple[str, str]] = dict(
    sorted(
        entry
        for area in iter_modules(__path__)
        for entry in import_module(f"{__name__}.{area.name}").CODES.items()
    )
)
