"""What counts as a finding, how it is fixed, and the exceptions that a test may declare."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from hermetic.errors import HermeticError, nearest

_BY_TEXT = "give it text, or an aria-label"
_BY_LABEL = "give it a <label>, or an aria-label"
_TEXTUAL = ["button", "link", "tab", "option", "treeitem", "summary"]
_IN_MENUS = ["menuitem", "menuitemcheckbox", "menuitemradio"]
_FIELDS = ["textbox", "searchbox", "combobox", "listbox", "spinbutton", "slider"]
_CHOICES = ["checkbox", "radio", "switch", "date", "time", "color"]

NEEDS_A_NAME = {
    **dict.fromkeys(_TEXTUAL + _IN_MENUS, _BY_TEXT),
    **dict.fromkeys(_FIELDS + _CHOICES, _BY_LABEL),
    "image": 'give it an alt (an <svg>: an aria-label), or alt="" if it is decoration',
    "heading": "give it text, or remove it",
    "iframe": "give it a title",
}
"""Each role, with the fix."""
CHROMIUM_ROLES = {
    "Iframe": "iframe",
    "DisclosureTriangle": "summary",
    "DisclosureTriangleGrouped": "summary",
    "Date": "date",
    "DateTime": "date",
    "InputTime": "time",
    "ColorWell": "color",
}
"""Elements that ARIA has no role for."""
_OTHER_RULES = {
    "no-title": "put a <title> in its <head>",
    "no-lang": 'name its language, as in <html lang="en">',
    "focusable-hidden": 'replace aria-hidden with inert, or give it tabindex="-1"',
}
_ROLES = [*NEEDS_A_NAME, "document", "focusable"]
_MOST_LISTED = 50


@dataclass(frozen=True)
class Finding:
    url: str
    rule: str
    role: str
    selector: str
    snippet: str

    @property
    def identity(self) -> tuple[str, ...]:
        """Without the port, which is each worker's own."""
        parts = urlsplit(self.url)
        return (parts.hostname or "", parts.path, self.rule, self.role, self.selector)

    def __str__(self) -> str:
        fix = _OTHER_RULES.get(self.rule) or NEEDS_A_NAME[self.role]
        return f"{self.rule}: {self.role} at {self.selector}\n    {self.snippet}\n    fix: {fix}"


@dataclass(frozen=True)
class Allowance:
    role: str
    selector: str


def bare(url: str) -> str:
    """Without the query and the fragment, which may hold a token."""
    return urlsplit(url)._replace(query="", fragment="").geturl()


def allowance(
    role: object = "", selector: object = "", reason: object = "", *more: object, **other: object
) -> Allowance:
    """Takes whatever a marker was given, so that a wrong call is a coded error too."""
    __tracebackhide__ = True
    given = {"role": role, "selector": selector, "reason": reason}
    for name, value in given.items():
        if not isinstance(value, str) or not value.strip():
            raise invalid(f"allow_a11y has no {name}")
    if more or other:
        raise invalid("allow_a11y takes a role, a selector and a reason, and nothing else")
    if role not in _ROLES:
        meant = nearest(str(role), _ROLES)
        raise invalid(f"no finding has the role {role!r}", f'did you mean "{meant}"?')
    return Allowance(str(role), str(selector))


def invalid(cause: str, fix: str = "") -> HermeticError:
    fix = fix or 'write allow_a11y("button", "#chat button", reason="the vendor\'s widget")'
    return HermeticError("X_E2E_A11Y_EXCEPTION_INVALID", cause, fix)


def violation(findings: Sequence[Finding]) -> HermeticError:
    by_url: dict[str, list[Finding]] = {}
    for finding in findings[:_MOST_LISTED]:
        by_url.setdefault(finding.url, []).append(finding)
    lines = [f"{len(findings)} accessibility finding{'s' * (len(findings) > 1)}"]
    for url, found in by_url.items():
        lines += [url, *(f"  {finding}" for finding in found)]
    if len(findings) > _MOST_LISTED:
        lines.append(f"... and {len(findings) - _MOST_LISTED} more")
    first = findings[0]
    arguments = f'{first.role!r}, {first.selector.rpartition(" >> ")[2]!r}, reason="..."'
    fix = (
        f"apply each fix above. For markup that is not yours: @pytest.mark.allow_a11y({arguments})"
    )
    return HermeticError("X_E2E_A11Y_VIOLATION", "\n".join(lines), fix)
