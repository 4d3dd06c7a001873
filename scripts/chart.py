"""Draw docs/speed.svg from the figures in docs/speed.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGE = DOCS / "speed.svg"
PANELS = {
    "twelve rows, 200 tables": ("Twelve rows, 200 tables", "pytest-postgresql"),
    "Django, seven rows": ("Django, seven rows, 139 tables", "transaction=True"),
}
LEFT, LONGEST, ROW = 190, 440, 24


def figures(row: str) -> list[float]:
    text = (DOCS / "speed.md").read_text(encoding="utf-8")
    (line,) = re.findall(rf"^\| {row} \|(.*)\|$", text, re.M)
    return [float(cell) for cell in line.split("|")]


def page() -> str:
    scale = LONGEST / max(figure for row in PANELS for figure in figures(row))
    parts, y = [], 6
    for row, (title, peer) in PANELS.items():
        y += ROW
        parts.append(f'<text x="16" y="{y}" font-weight="600">{title}</text>')
        names = ("hermetic, committing", "rolled back", peer)
        for name, figure in zip(names, figures(row), strict=True):
            y += ROW
            colour = "#15703c" if name == names[0] else "#9aa4b1"
            parts += [
                f'<text x="{LEFT - 10}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{LEFT}" y="{y - 13}" width="{figure * scale:.1f}" height="16" fill="{colour}"/>',
                f'<text x="{LEFT + figure * scale + 8:.0f}" y="{y}">{figure:g} ms</text>',
            ]
        y += 12
    size = f'width="720" height="{y + 8}"'
    style = 'font-family="system-ui, sans-serif" font-size="14" fill="#1c2128"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([opening, f'<rect {size} rx="8" fill="#f6f8fa"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
