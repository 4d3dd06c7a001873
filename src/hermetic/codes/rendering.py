"""The codes of rendered pages and templates."""

CODES = {
    "X_RENDER_JSON_INVALID": (
        "A JSON-LD block of a rendered page is not JSON.",
        "Make the block with the engine's JSON filter, so that quotes in the data are escaped.",
    ),
    "X_RENDER_MANY_MATCHES": (
        "`one` was given a selector that matches several elements.",
        "Narrow the selector, pass `text=`, or use `all`.",
    ),
    "X_RENDER_NO_MATCH": (
        "No element matches the selector or shows the text, or an element lacks the attribute.",
        "Take the near miss that is named. To assert that there is none, use `count`.",
    ),
    "X_RENDER_SELECTOR_INVALID": (
        "A selector is not CSS, or is longer than 2,000 characters.",
        "Correct it. To match by words, pass `text=`.",
    ),
    "X_RENDER_STATUS": (
        "The route given to `render` answered with another status than the one expected.",
        "Sign in with `render.as_(actor)`, or pass `status=` or `follow_redirects=True`.",
    ),
    "X_RENDER_TOO_LARGE": (
        "A page is past a limit of the parser: 64 MiB, or elements nested 10,000 deep.",
        "Render fewer rows, or close the tag that a loop leaves open.",
    ),
    "X_TEMPLATE_FAILED": (
        "A template cannot be compiled, or raised while it was rendered.",
        "Correct the line that is named, or give the template what it lacks in its context.",
    ),
    "X_TEMPLATE_UNKNOWN": (
        "No template engine of the project has a template of that name, or reads that folder.",
        "Use the name that the app's own views would use.",
    ),
}
