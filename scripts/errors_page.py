"""Write docs/errors.md from the table that `hermetic explain` reads."""

from pathlib import Path

from hermetic.codes import CODES

PAGE = Path(__file__).parents[1] / "docs" / "errors.md"


def page() -> str:
    rows = (
        " | ".join(cell.replace("|", "\\|").replace("<", "&lt;") for cell in (f"`{code}`", *entry))
        for code, entry in CODES.items()
    )
    return (
        "# Error codes\n\n`hermetic explain CODE` prints the same. `scripts/errors_page.py` writes "
        "this page.\n\n| Code | Means | Fix |\n|---|---|---|\n"
    ) + "".join(f"| {row} |\n" for row in rows)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
