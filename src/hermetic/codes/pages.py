"""The codes of the gate's `budgets` and `seo` steps."""

CODES = {
    "X_BUDGET_EXCEEDED": (
        "A route loads more script, answers with more bytes or sends more statements than its limit.",
        "Make it lighter, or raise its limit under [tool.hermetic.verify.budgets].",
    ),
    "X_BUDGET_UNMEASURED": (
        "A limit applies to a route that was not reached, or that loads a script which the app does "
        "not serve.",
        "Make the route reachable or exempt it. State the size of another host's script in `external`.",
    ),
    "X_SEO_DESCRIPTION_UNUSABLE": (
        "The description of a page that can be indexed is missing, a placeholder, the title again, "
        "or of a length that the project rules out.",
        'Write <meta name="description" content="...">, or mark the page noindex.',
    ),
    "X_SEO_PAGE_UNREACHED": (
        "A sitemap, a page that it lists, or a route that may be a public page could not be read.",
        "Make it reachable, or give a reason in `exempt` under [tool.hermetic.verify.seo].",
    ),
    "X_SEO_TITLE_MISSING": (
        "A page that can be indexed has no title, or a placeholder for one.",
        "Write a <title>, or mark the page noindex.",
    ),
}
