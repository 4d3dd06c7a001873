"""What the project says of itself is true: its pinned steps, its committed files and its limits."""

from hermetic.errors import HermeticError, nearest
from hermetic.verify.order import NAMES
from hermetic.verify.step import Context, Outcome

AGENTS_BYTES = 32 * 1024


def run(context: Context) -> Outcome:
    settings = context.settings.table("manifest").only("agents_bytes")
    limit = int(settings.number("agents_bytes", 1, 1 << 30) or AGENTS_BYTES)
    findings = [
        HermeticError(
            "X_VERIFY_STEP_UNKNOWN",
            f'`steps` under [tool.hermetic.verify] holds "{name}", which is no step',
            f'did you mean "{nearest(name, NAMES)}"?',
            at=str(context.config.top.path),
        )
        for name in context.settings.strings("steps")
        if name not in NAMES
    ]
    checked = []
    for path in context.config.root.iterdir():
        if path.name.lower() == "agents.md" and path.is_file():
            checked.append(path.name)
            if (size := path.stat().st_size) > limit:
                findings.append(_too_long(path.name, size, limit))
    if context.config.app or context.config.jobs:
        checked += _against_the_app(context, findings)
    if not checked:
        return Outcome(findings, skipped="no OpenAPI document, manifest, job or AGENTS.md")
    return Outcome(findings, note=", ".join(checked))


def _against_the_app(context: Context, findings: list[HermeticError]) -> list[str]:
    from hermetic.verify import committed, inventory

    config, found, checked = context.config, inventory.of(context), []
    for name, content in committed.wanted(config, found).items():
        if name != committed.LISTING or (config.root / name).exists():
            checked.append(name)
            findings += filter(None, [committed.stale(config, name, content)])
    findings += [HermeticError(**finding) for finding in found["limits"]]
    return checked + (["the jobs' time limits"] if found["jobs"] else [])


def _too_long(name: str, size: int, limit: int) -> HermeticError:
    return HermeticError(
        "X_AGENTS_TOO_LONG",
        f"{name} has {size} bytes, and the limit is {limit}",
        f"move details into pages that it links to, or write agents_bytes = {size} under "
        "[tool.hermetic.verify.manifest]",
        at=name,
    )
