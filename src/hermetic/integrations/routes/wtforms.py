"""The forms of WTForms: what they take and refuse, and Flask-WTF's CSRF check."""

import inspect
import sys
from typing import Any

from flask import request

from hermetic.api import frameworks
from hermetic.api.operations import Body
from hermetic.api.wire import FORM
from hermetic.hooks import around
from hermetic.integrations.routes import guesses

HEADER, TOKEN = "x-csrftoken", "hermetic"
_SCHEMAS: dict[str, dict[str, Any]] = {
    **guesses.FIELDS,
    "BooleanField": {"const": "y"},
    "Email": guesses.FIELDS["EmailField"],
    "URL": guesses.FIELDS["URLField"],
}
_BOUNDS = {"Length": ("minLength", "maxLength"), "NumberRange": ("minimum", "maximum")}


def watch(forms: Any) -> None:
    """Takes the module wtforms.form."""

    @around(forms.Form, "validate")
    def _(validate: Any, form: Any, *args: Any, **kwargs: Any) -> Any:
        if not (valid := validate(form, *args, **kwargs)):
            frameworks.note_invalid({field.name: field.errors for field in form})
        return valid


def accept_our_token(csrf: Any) -> None:
    """Takes the module flask_wtf.csrf. A real token would have to be in the body and the session."""

    @around(csrf, "validate_csrf")
    def _(validate: Any, data: Any, *args: Any, **kwargs: Any) -> None:
        ours = frameworks.caught.get() is not None and request.headers.get(HEADER) == TOKEN
        if not ours or data not in (None, "", TOKEN):
            validate(data, *args, **kwargs)


def body(view: Any) -> Body | None:
    """Of the first form whose class the view names."""
    view, base = inspect.unwrap(view), getattr(sys.modules.get("wtforms"), "Form", ())
    named = guesses.named(view)
    form = next((it for it in named if type(it).__name__ != "LocalProxy" and _is(it, base)), None)
    if form is None:
        return None
    fields = inspect.getmembers(form, lambda member: hasattr(member, "field_class"))
    read = {name: _field(field) for name, field in fields}
    required = [name for name, (_, is_required) in read.items() if is_required]
    return guesses.body(FORM, {name: schema for name, (schema, _) in read.items()}, required)


def _is(found: Any, base: Any) -> bool:
    return isinstance(found, type) and issubclass(found, base)


def _field(field: Any) -> tuple[dict[str, Any], bool]:
    given = field.kwargs.get("validators") or (field.args[1] if field.args[1:] else None) or ()
    checks = {type(check).__name__: check for check in given}
    kinds = [*checks, *(kind.__name__ for kind in field.field_class.__mro__)]
    schema = dict(next((_SCHEMAS[k] for k in kinds if k in _SCHEMAS), {"type": "string"}))
    if isinstance(choices := field.kwargs.get("choices"), list | tuple) and choices:
        schema = {"enum": [str(c[0] if isinstance(c, list | tuple) else c) for c in choices]}
    for kind in _BOUNDS.keys() & checks.keys():
        for keyword, bound in zip(_BOUNDS[kind], (checks[kind].min, checks[kind].max), strict=True):
            if isinstance(bound, int | float) and (kind != "Length" or bound >= 0):
                schema[keyword] = bound
    needed = any(kind.endswith(("Required", "NumberRange", "SelectField")) for kind in kinds)
    return schema, needed and "Optional" not in checks
