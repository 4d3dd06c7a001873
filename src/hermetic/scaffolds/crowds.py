"""The rows that a test adds to a scene: another tenant's actor, and more of what is read."""

from collections.abc import Callable
from dataclasses import replace

from hermetic.scaffolds import rows, source
from hermetic.scaffolds.scenes import Scene, Take

MORE_ROWS = 10


def stranger(scene: Scene) -> list[str]:
    """An actor of another tenant, in the same seat."""
    seats = [scene.cast.membership, *scene.grants]
    shared = {
        spec.name: spec.name
        for spec in scene.specs
        if not {scene.tenant, scene.actor} & rows.ancestry(scene.specs, [spec.name])
    }
    twins: dict[str, str] = {}
    lines = []
    for spec in scene.specs:
        holders = twins.keys() - {scene.tenant} | {scene.actor}
        is_seat = spec.table in seats and holders.intersection(spec.links.values())
        if is_seat or spec.name in (scene.tenant, scene.actor):
            twin = "stranger" if spec.name == scene.actor else f"other_{spec.name}"
            lines.append((twin, spec.another(twin, shared | twins, "other").made))
            twins[spec.name] = twin
    used = {"stranger"}.union(*(source.names(made) for _, made in lines))
    return [f"{name} = {made}" if name in used else made for name, made in lines]


def growth(scene: Scene, usual: Take, play: Callable[[list[str]], Take | None]) -> list[str]:
    """More rows of each table that the call is about. Parents of their own bring out a lazy load."""
    kept = {spec.name: spec for spec in scene.specs}
    about = {spec.table.name for spec in scene.specs if spec.table not in scene.cast.tables}
    about |= {effect.target for effect in usual.seen.effects}
    lines: list[str] = []
    for table in (table for table in scene.tables if table not in scene.grants):
        spec = next((s for s in [*scene.specs, *scene.whole] if s.table is table), None)
        if spec is None or spec.lookup:
            continue
        spec = spec if spec.name in kept else replace(spec, values={})
        working = []
        for parents in ({scene.tenant, *scene.bound} & kept.keys(), kept.keys()):
            like = spec.another("", {name: name for name in parents}, source.Code("number"))
            line: str = source.call("factory.create_list", table.name, MORE_ROWS, **like.keywords())
            if "number" in source.names(line):
                line = f"for number in range({MORE_ROWS}):\n    {like.made}"
            take = play([*lines, line])
            if take and take.seen.answer.status == usual.seen.answer.status:
                working.append((line, take))
                if _is_more(take, usual):
                    break
        if working and (_is_more(working[-1][1], usual) or table.name in about):
            line, usual = working[-1] if _is_more(working[-1][1], usual) else working[0]
            lines.append(line)
    return lines


def _is_more(take: Take, usual: Take) -> bool:
    sent = len(take.seen.statements) - len(usual.seen.statements)
    return sent > 1 or len(take.text) - len(usual.text) >= MORE_ROWS
