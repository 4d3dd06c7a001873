"""The codes of the accessibility audit."""

CODES = {
    "X_E2E_A11Y_EXCEPTION_INVALID": (
        "`allow_a11y` lacks a role, a selector or a reason, or its role or selector is none.",
        'Write `allow_a11y("button", "#chat button", reason="why it cannot be fixed")`.',
    ),
    "X_E2E_A11Y_UNREADABLE": (
        "The browser did not give a page's accessibility tree, so the page was not audited.",
        "End the test on a page that is alive and has stopped navigating.",
    ),
    "X_E2E_A11Y_VIOLATION": (
        "A page has something that a screen reader cannot name, lacks a title or a language, or "
        "hides something that takes the focus.",
        "Apply the fix beside each finding, or use `allow_a11y` for markup that is not yours.",
    ),
}
