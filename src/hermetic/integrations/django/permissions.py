"""The permissions that Django's models declare."""

from django.apps import apps


def declared() -> list[str]:
    """As `has_perm` takes them."""
    return sorted(
        f"{meta.app_label}.{name}"
        for meta in (model._meta for model in apps.get_models())
        for name in (
            *(f"{action}_{meta.model_name}" for action in meta.default_permissions),
            *(name for name, _ in meta.permissions),
        )
    )
