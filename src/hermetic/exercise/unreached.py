"""Say why an operation or job was not reached, with the override to paste."""

import json
from typing import TYPE_CHECKING

from hermetic.api.operations import Answer
from hermetic.errors import HermeticError
from hermetic.exercise import complaints, files, unbuilt
from hermetic.exercise.recipes import PARTS, Recipe, leaves
from hermetic.exercise.records import Seen, Subject

if TYPE_CHECKING:
    from hermetic.exercise.world import World

OF_ONE_SUBJECT = (
    "X_EXERCISE_INPUT_THREW",
    "X_EXERCISE_REQUEST_INVALID",
    "X_EXERCISE_ACTOR_USER_UNSEATED",
)
_MOST_SHOWN, _WIDEST = 4, 160


def status(answer: Answer) -> int:
    """Of a job's error that has a status of its own, that one."""
    own = getattr(answer.error, "status_code", None)
    return own if isinstance(own, int) else answer.status


def _credential(answer: Answer) -> str:
    asked = answer.headers.get("www-authenticate", "").partition(" ")[0]
    is_known = asked in ("Basic", "Bearer", "Token")
    return f'"Authorization": f"{asked} {{...}}"' if is_known else '"HEADER": ...'


def explain(
    world: "World",
    subject: Subject,
    recipe: Recipe,
    seen: Seen,
    tried: list[Recipe],
    *,
    denied: bool,
) -> HermeticError:
    told = complaints.of(seen.answer)[:_MOST_SHOWN]
    code, key = "X_CONTRACT_EXERCISE_UNREACHED", f"status {status(seen.answer)}"
    lines = [f"{'.'.join(map(str, place))}: {text}".lstrip(": ") for place, text in told]
    lines = [seen.answer.masked(line)[:_WIDEST] for line in lines]
    if sent_to := not told and seen.answer.headers.get("location", "").partition("?")[0]:
        lines.append(f"It redirects to {sent_to[:_WIDEST]}, which is taken for a refusal")
    name, step = json.dumps(subject.name), "in exercise.py, add"
    if kept := next((each for each in seen.refusals if each.code == files.CODE), None):
        code, key, lines = kept.code, "a file that is kept", [kept.cause]
        step, fix = "to reach it,", kept.fix
    elif seen.refusals:
        key, lines = "a call that the seal refused", [seen.refusals[0].cause.partition("\n")[0]]
        sent = (each.source for each in seen.effects if each.kind == "request")
        url = next((each.url for each in sent if each.outcome == "refused"), "")
        route = "/".join([*url.split("/")[:3], "*"]) if "//" in url else "https://HOST/*"
        fix = f'setup=lambda network: network.mock("{route}", hermetic.Response(200))'
    elif file := unbuilt.missing(seen):
        key, lines = "a front end that is not built", [f"{file} is missing"]
        step, fix = "build the front end", "before the pass"
    elif denied and not world.exercise.actors:
        code, key = "X_CONTRACT_EXERCISE_UNDECLARED", "no actors"
        fix = (
            'actors="users", sign_in=lambda user: {"Authorization": f"Bearer {token_for(user.id)}"}'
            "\n(the sessions of Django and Flask-Login need no sign_in)"
        )
    elif denied and status(seen.answer) == 401 and subject.operation and not world.exercise.sign_in:
        lines.append("It takes no session, and there is no `sign_in` to give it a token or a key")
        headers = f"lambda user: {{{_credential(seen.answer)}}}"
        fix = f"overrides={{{name}: hermetic.Override(headers={headers})}}"
    elif denied or (sent_to and world.exercise.actors):
        roles = [*dict.fromkeys(each.role for each in tried if each.role)]
        lines += [f"It refused these as well: {', '.join(roles)}"] * bool(roles)
        fix = f'overrides={{{name}: hermetic.Override(actor={{"COLUMN": ...}})}}'
    else:
        places = [place for place, _ in told if place] or [p for p, _ in leaves(recipe.input)]
        tops = (next((s for s in p if s not in PARTS and isinstance(s, str)), "") for p in places)
        fields = [json.dumps(top) for top in dict.fromkeys(tops) if top][:_MOST_SHOWN]
        given = ", ".join(f"{field}: ..." for field in fields or ['"FIELD"'])
        fix = f"overrides={{{name}: hermetic.Override(input=lambda drawn, rows: {{**drawn, {given}}})}}"
    tries = f"{len(tried)} attempt{'s' * (len(tried) != 1)}"
    return HermeticError(
        code,
        "\n".join([f"{subject.name} was not reached in {tries}. The best met {key}", *lines]),
        f'{step} {fix}\nor leave it out: overrides={{{name}: hermetic.Off("the reason")}}',
        meta={"key": key},
    )
