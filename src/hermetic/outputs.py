"""The project's `.hermetic` folder, where reports and pictures go. Git ignores it."""

from pathlib import Path

from hermetic.errors import HermeticError

FOLDER = ".hermetic"


def write(root: Path, name: str, content: bytes, *, to: Path | None = None) -> Path:
    """Save a report there under `name`, unless the user has said where `to`."""
    path = to or root / FOLDER / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if to is None:
            (root / FOLDER / ".gitignore").write_text("*\n")
        path.write_bytes(content)
    except OSError as error:
        cause = f"{path} cannot be written: {error.strerror}"
        raise HermeticError(
            "X_REPORT_UNWRITABLE", cause, "make it writable, or free some space"
        ) from None
    return path
