"""The app breaks no client of the committed OpenAPI document, or has a later version."""

from hermetic.verify.step import Context, Outcome


def run(context: Context) -> Outcome:
    config = context.config
    if not (config.openapi and config.app):
        return Outcome(skipped="[tool.hermetic] does not name both `app` and `openapi`")
    from hermetic.api import compatibility
    from hermetic.verify import committed, inventory

    if (old := committed.document(config)) is None:
        return Outcome(skipped=f"{config.openapi} is not written yet")
    found = inventory.of(context)
    facts = {inventory.FACT: found}
    if (new := found["document"]) is None:
        return Outcome(skipped="the app makes no OpenAPI document to compare", facts=facts)
    versions = " to ".join(dict.fromkeys(map(compatibility.version, (old, new))))
    findings = compatibility.unversioned(old, new, config.openapi)
    return Outcome(findings, note=f"version {versions}", facts=facts)
