"""Reach every subject of the project in the working directory, and print what happened as JSON."""

import json
import pickle
import runpy
import sys
from pathlib import Path

from hermetic import config
from hermetic.exercise import host


def described(reach):
    recipe, seen = pickle.loads(pickle.dumps(reach.recipe)), reach.seen
    return {
        "outcome": reach.outcome,
        "role": recipe and recipe.role,
        "wide": recipe and recipe.platform_wide,
        "sent": seen and seen.call.flat(),
        "status": seen and seen.answer.status,
        "body": seen and seen.answer.body.decode(errors="replace"),
        "effects": seen and [effect.label for effect in seen.effects],
        "findings": "\n".join(map(str, reach.findings)),
    }


with host.open(config.load(Path.cwd())) as sandbox:
    from hermetic.exercise import world

    subjects = {subject.name: subject for subject in world.subjects(sandbox)}
    with world.open(sandbox, 2) as small:
        before = small.graph.snapshot()
        reached = {name: small.reach(subject) for name, subject in subjects.items()}
        assert small.graph.snapshot() == before
        found = {name: described(reach) for name, reach in reached.items()}
        found["unseeded"] = "\n".join(map(str, small.findings))
        outcomes = {name: reach.outcome for name, reach in reached.items()}
        found["sign_in"] = str(small.of_sign_in(list(subjects.values()), outcomes))
    for name in sys.argv[1:]:
        found |= runpy.run_path(name)["look"](sandbox, subjects, reached)
    Path("found.json").write_text(json.dumps(found, default=str))
